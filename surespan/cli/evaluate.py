import json
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.evaluation_text import evaluation_text
from surespan.cli.options import (
    DataOption,
    DeviceOption,
    EffortOption,
    JsonOption,
    LabelMapOption,
    LabelsOption,
    ModelArgument,
    OverwriteOption,
    PrecisionOption,
    comma_list,
    label_pairs,
)
from surespan.eval.dropout import PASSES
from surespan.pipelines import evaluate as pipeline
from surespan.review.commands import (
    as_argument,
    command_line,
    input_argument,
    model_flags,
    unused_name,
)


def evaluate(
    model: ModelArgument,
    data: DataOption,
    as_json: JsonOption = False,
    labels: LabelsOption = None,
    label_map: LabelMapOption = None,
    threshold: Annotated[
        float | None, typer.Option(help="Also report at this one. [default: the model's own]")
    ] = None,
    by: Annotated[str | None, typer.Option(help="Slice by this field of the records.")] = None,
    mc_dropout: Annotated[
        bool, typer.Option("--mc-dropout", help="Average passes with dropout on, for a run.")
    ] = False,
    passes: Annotated[int | None, typer.Option(help=f"Of MC dropout. [default: {PASSES}]")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of MC dropout.")] = 0,
    masking: Annotated[
        bool, typer.Option("--masking", help="Show what `redact` masks, as for a recall goal.")
    ] = False,
    report: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write an HTML report here.")
    ] = None,
    diagram: Annotated[
        str | None, typer.Option(metavar="PATH", help="Write its reliability SVG here.")
    ] = None,
    effort: EffortOption = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Measure F1 and calibration on labelled text, overall and for each label."""
    if mc_dropout and passes is None:
        passes = PASSES
    result = pipeline.evaluate(
        model,
        data=data,
        labels=comma_list(labels),
        label_map=label_pairs(label_map),
        threshold=threshold,
        by=by,
        mc_dropout=passes,
        seed=seed,
        masking=masking,
        only_shown=not as_json,
        report=report,
        diagram=diagram,
        effort=effort,
        precision=precision,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    if as_json:
        print(json.dumps(result.as_dict()))
        return
    print(evaluation_text(result))
    if result.conclusion and result.conclusion.remedy and result.overall.gold:
        out = unused_name(Path(), "calibrated")
        arguments = [as_argument(model), "--data", input_argument(data), "--out", out]
        arguments += [f"--labels={value}" for value in labels or ()]
        arguments += [f"--label-map={value}" for value in label_map or ()]
        arguments += model_flags(precision, device, effort)
        print(f"  {command_line('calibrate', *arguments)}")
