from pathlib import Path
from typing import Annotated

import typer

from surespan.cli.calibration_text import adjustment_text, fit_text, written_text
from surespan.cli.options import (
    DeviceOption,
    LabelMapOption,
    LabelsOption,
    MaxF1LossOption,
    ModelArgument,
    OverwriteOption,
    PrecisionOption,
    TeacherShareOption,
    comma_list,
    label_pairs,
)
from surespan.confidence import Method
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.pipelines import calibrate as pipeline

# The options that not every source of a calibration takes.
_FOR_DATA = [
    "--labels",
    "--label-map",
    "--seen-in",
    "--target-recall",
    "--max-f1-loss",
    "--teacher-share",
    "--method",
    "--upgrade",
]
_FOR_A_FIT = ["--target-precision", "--save-preset", "--per-label"]


def calibrate(
    context: typer.Context,
    model: ModelArgument,
    out: Annotated[Path, typer.Option(help="A bundle gives a bundle, anything else a run.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="Labelled text that the model was not trained on. Repeat it for several kinds of "
            "text, each with its labels: web.conll::labels=PER+LOC"
        ),
    ] = None,
    verdicts: Annotated[
        Path | None,
        typer.Option(help="Adjust to the answers of `surespan review`, in place of --data."),
    ] = None,
    method: Annotated[Method, typer.Option(help="auto chooses by cross-validation.")] = "auto",
    labels: LabelsOption = None,
    label_map: LabelMapOption = None,
    target_precision: Annotated[
        float | None, typer.Option(help="Store the threshold that reaches this, such as 0.95.")
    ] = None,
    per_label: Annotated[
        bool, typer.Option("--per-label", help="Reach the target for each label.")
    ] = False,
    target_recall: Annotated[
        float | None,
        typer.Option(help="Store the threshold at which `redact` masks this share, such as 0.98."),
    ] = None,
    max_f1_loss: MaxF1LossOption = None,
    teacher_share: TeacherShareOption = None,
    seen_in: Annotated[
        Path | None,
        typer.Option(help="The run's training file, as a feature. Reveals who is in it."),
    ] = None,
    save_preset: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="Also write the fitted numbers to this JSON file."),
    ] = None,
    preset: Annotated[
        Path | None, typer.Option(help="Take the numbers from this file, and fit nothing.")
    ] = None,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Move to the newest rules for case, layout and context."),
    ] = False,
    effort: Annotated[
        Effort, typer.Option(help="With --verdicts: the effort whose entities were reviewed.")
    ] = "balanced",
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Fit a model's confidence to labelled text, or to yes-or-no answers."""
    if [bool(data), bool(verdicts), bool(preset)].count(True) != 1:
        raise InputError(
            "give --data to fit a calibration, --verdicts to adjust one, or --preset alone to "
            "apply one."
        )
    if effort != "balanced" and not verdicts:
        raise InputError("--effort is for --verdicts. --data and --preset cover every effort.")
    if preset:
        _refuse(context, _FOR_DATA + _FOR_A_FIT, "Give --preset alone")
        manifest = pipeline.apply_preset(
            model, preset=preset, out=out, precision=precision, device=device, overwrite=overwrite
        )
    elif verdicts:
        _refuse(context, _FOR_DATA, "Leave it out with --verdicts")
        adjusted = pipeline.apply_verdicts(
            model,
            verdicts=verdicts,
            out=out,
            target_precision=target_precision,
            per_label=per_label,
            save_preset=save_preset,
            effort=effort,
            precision=precision,
            device=device,
            overwrite=overwrite,
            progress=True,
        )
        manifest = adjusted.extractor.manifest
        print(adjustment_text(adjusted))
    else:
        fit = pipeline.calibrate(
            model,
            data=data or [],
            out=out,
            method=method,
            labels=comma_list(labels),
            label_map=label_pairs(label_map),
            target_precision=target_precision,
            per_label=per_label,
            target_recall=target_recall,
            max_f1_loss=max_f1_loss,
            teacher_share=teacher_share,
            seen_in=seen_in,
            save_preset=save_preset,
            upgrade=upgrade,
            precision=precision,
            device=device,
            overwrite=overwrite,
            progress=True,
        )
        manifest = fit.extractor.manifest
        print(fit_text(fit))
    print(written_text(manifest, out))


def _refuse(context: typer.Context, options: list[str], remedy: str) -> None:
    """Raise if one of these options has another value than its default."""
    for parameter in context.command.params:
        option = parameter.opts[0]
        if option in options and context.params[str(parameter.name)] not in (parameter.default, ()):
            raise InputError(f"{option} is for a fit to --data. {remedy}.")
