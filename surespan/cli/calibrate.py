from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surespan.cli.options import (
    DeviceOption,
    LabelMapOption,
    LabelsOption,
    ModelArgument,
    PrecisionOption,
    comma_list,
    label_pairs,
)
from surespan.cli.tables import thresholds_text
from surespan.confidence import Method
from surespan.errors import InputError
from surespan.formatting import points, table
from surespan.pipelines import calibrate as pipeline

if TYPE_CHECKING:
    from surespan.eval.calibration.fit import Fit


def calibrate(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(help="A bundle gives a bundle, anything else a run.")],
    data: Annotated[
        list[Path] | None,
        typer.Option(
            help="Labelled text that the model was not trained on. Repeat it for several kinds of "
            "text, each with its labels: web.conll::labels=PER+LOC"
        ),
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
    seen_in: Annotated[
        Path | None,
        typer.Option(help="The run's training file, as a feature. Reveals who is in it."),
    ] = None,
    save_preset: Annotated[
        Path | None, typer.Option(help="Also write the fitted numbers to this JSON file.")
    ] = None,
    preset: Annotated[
        Path | None, typer.Option(help="Take the numbers from this file, and fit nothing.")
    ] = None,
    upgrade: Annotated[
        bool,
        typer.Option("--upgrade", help="Move to the newest rules for case, layout and context."),
    ] = False,
    precision: PrecisionOption = "auto",
    device: DeviceOption = "auto",
) -> None:
    """Fit a model's confidence to labelled text."""
    fitting = (bool(data) or None, labels, label_map, target_precision, seen_in, save_preset)
    if preset and method == "auto" and not (per_label or upgrade) and set(fitting) == {None}:
        manifest = pipeline.apply_preset(
            model, preset=preset, out=out, precision=precision, device=device
        )
    elif data and not preset:
        fit = pipeline.calibrate(
            model,
            data=data,
            out=out,
            method=method,
            labels=comma_list(labels),
            label_map=label_pairs(label_map),
            target_precision=target_precision,
            per_label=per_label,
            seen_in=seen_in,
            save_preset=save_preset,
            upgrade=upgrade,
            precision=precision,
            device=device,
            progress=True,
        )
        manifest = fit.extractor.manifest
        _print_fit(fit)
    else:
        raise InputError("give --data to fit a calibration, or --preset alone to apply one.")
    head = f"{manifest.scheme} tags" if manifest.scheme else "the MRC head"
    case = ", case restored" if manifest.case_rule else ""
    context = ", context between mentions" if manifest.context_rule else ""
    print(
        f"Wrote the {manifest.kind} {out}: method {manifest.calibration.method}, temperature "
        f"{manifest.calibration.temperature}, {manifest.word_rule} words, {head}{case}{context}."
    )


def _print_fit(fit: "Fit") -> None:
    before, after, kept = fit.before, fit.after, fit.at_threshold
    f1 = points(after.f1)
    if before.f1 != after.f1:
        f1 = f"{points(before.f1)} under the old rules, and {f1} under the new"
    print(
        f"F1 {f1}. ECE {points(before.ece)} with the old calibration, and "
        f"{points(after.ece)} with the new"
        f"{' (cross-validated)' if fit.held_out else ''}."
    )
    if len(fit.corpora) > 1 or fit.corpora[0].lower_case_f1:
        print(_corpora_table(fit))
    if kept:
        print(
            f"At {thresholds_text(fit.extractor.thresholds())}, precision goes from "
            f"{points(after.precision)} to {points(kept.precision)}, and recall from "
            f"{points(after.recall)} to {points(kept.recall)}. This holds only for text like this."
        )


def _corpora_table(fit: "Fit") -> str:
    def change(old: float | None, new: float | None) -> str:
        return f"{points(old)} -> {points(new)}"

    rows = [["", "F1", "in lower case", "ECE", "Brier", "ECE if left out", "Brier if left out"]]
    for own in fit.corpora:
        before, after, left_out = own.before, own.after, own.left_out
        rows.append(
            [
                own.name,
                change(before.f1, after.f1),
                change(*own.lower_case_f1) if own.lower_case_f1 else "-",
                change(before.ece, after.ece),
                change(before.brier, after.brier),
                points(left_out.ece if left_out else None),
                points(left_out.brier if left_out else None),
            ]
        )
    measured = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    return table([list(row) for row in zip(*measured, strict=True)])
