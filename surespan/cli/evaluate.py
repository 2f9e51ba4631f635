import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.options import (
    DataOption,
    DeviceOption,
    JsonOption,
    LabelMapOption,
    LabelsOption,
    ModelArgument,
    OverwriteOption,
    PrecisionOption,
    comma_list,
    label_pairs,
)
from surespan.cli.tables import masking_text, thresholds_text
from surespan.eval.dropout import PASSES
from surespan.eval.evaluate import Evaluation
from surespan.eval.metrics import Scores
from surespan.formatting import points, printable, table
from surespan.pipelines import evaluate as pipeline
from surespan.review.commands import (
    as_argument,
    command_line,
    input_argument,
    model_flags,
    unused_name,
)

_LEAKS_SHOWN = 10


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
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Measure F1 and calibration on labelled text, overall and for each label."""
    result = pipeline.evaluate(
        model,
        data=data,
        labels=comma_list(labels),
        label_map=label_pairs(label_map),
        threshold=threshold,
        by=by,
        mc_dropout=PASSES if mc_dropout and passes is None else passes,
        seed=seed,
        masking=masking,
        report=report,
        diagram=diagram,
        precision=precision,
        device=device,
        overwrite=overwrite,
        progress=True,
    )
    if as_json:
        print(json.dumps(result.as_dict()))
        return
    _print_tables(result)
    flags = [f"--labels={value}" for value in labels or ()]
    flags += [f"--label-map={value}" for value in label_map or ()]
    arguments = [as_argument(model), "--data", input_argument(data)]
    _print_conclusion(result, arguments, [*flags, *model_flags(precision, device)])


def _print_conclusion(result: Evaluation, arguments: list[str], flags: list[str]) -> None:
    if result.conclusion is None:
        return
    print(f"\n{printable(result.conclusion.text)}")
    if result.conclusion.remedy and result.overall.gold:
        out = unused_name(Path(), "calibrated")
        print(f"  {command_line('calibrate', *arguments, '--out', out, *flags)}")


def _print_tables(result: Evaluation) -> None:
    metrics = list(result.intervals)

    def rows(heading: str, named: Iterable[tuple[str, Scores]]) -> list[list[str]]:
        return [
            [heading, *metrics, "gold"],
            *(
                [name, *(points(getattr(scores, metric)) for metric in metrics), str(scores.gold)]
                for name, scores in named
            ),
        ]

    ends = [
        [name, *(points(ends and ends[side]) for ends in result.intervals.values()), ""]
        for side, name in enumerate(("95% from", "to"))
    ]
    print(table(rows("label", [*result.scores.labels.items(), ("all", result.overall)]) + ends))
    raw = "the model is uncalibrated"
    if result.calibrated:
        raw = f"ECE before calibration {points(result.uncalibrated.scores().ece)}"
    print(
        f"ECE floor {points(result.ece_floor)}; {raw}; sentence ECE {points(result.sentence_ece)}."
    )
    if result.seqeval:
        figures = ", ".join(f"{name} {points(value)}" for name, value in result.seqeval.items())
        print(f"seqeval, strict, on the file's own words: {figures}.")
    if result.inexpressible:
        print(f"Gold entities that the model's words cannot express: {result.inexpressible}.")
    if (near := result.near_misses) and near.predicted:
        print(
            f"Near misses: {near.predicted}, of which {near.correct} right; ECE {points(near.ece)}."
        )
    if result.shows_masking and result.masking and result.masking.mentions:
        print(f"\n{masking_text(result.masking)}")
        for leak, times in result.masking.commonest_leaks(_LEAKS_SHOWN):
            left = "" if leak.left == leak.text else f" as {leak.left!r:.60}"
            print(printable(f"  {times} x {leak.label} {leak.text!r:.60}{left} ({leak.place})"))
    if kept := result.at_threshold:
        print(f"\nAt {thresholds_text(result.thresholds)}:")
        print(table(rows("label", [*kept.labels.items(), ("all", kept.overall)])))
    if result.by:
        print("\n" + table(rows(result.by, ((k, v.scores) for k, v in result.slices.items()))))
