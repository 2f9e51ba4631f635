from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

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
from surespan.cli.tables import curve_table, masking_text, thresholds_text
from surespan.confidence import Method
from surespan.errors import InputError
from surespan.formatting import points, table
from surespan.pipelines import calibrate as pipeline

if TYPE_CHECKING:
    from surespan.calibration.labels import Fit
    from surespan.calibration.verdicts import VerdictFit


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
    for_data: dict[str, object] = {
        "--labels": labels,
        "--label-map": label_map,
        "--seen-in": seen_in,
        "--target-recall": target_recall,
        "--max-f1-loss": max_f1_loss,
        "--teacher-share": teacher_share,
    }
    for_data |= {"--method": None if method == "auto" else method, "--upgrade": upgrade or None}
    for_a_fit = {"--target-precision": target_precision, "--save-preset": save_preset}
    for_a_fit |= {"--per-label": per_label or None}
    if preset:
        _refuse({**for_data, **for_a_fit}, "Give --preset alone")
        manifest = pipeline.apply_preset(
            model, preset=preset, out=out, precision=precision, device=device, overwrite=overwrite
        )
    elif verdicts:
        _refuse(for_data, "Leave it out with --verdicts")
        adjusted = pipeline.apply_verdicts(
            model,
            verdicts=verdicts,
            out=out,
            target_precision=target_precision,
            per_label=per_label,
            save_preset=save_preset,
            precision=precision,
            device=device,
            overwrite=overwrite,
            progress=True,
        )
        manifest = adjusted.extractor.manifest
        _print_adjustment(adjusted)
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
        if fit.curve:
            print(curve_table(fit.curve, "F1"))
        _print_fit(fit)
    head = f"{manifest.scheme} tags" if manifest.scheme else "the MRC head"
    case = ", case restored" if manifest.case_rule else ""
    context = ", context between mentions" if manifest.context_rule else ""
    print(
        f"Wrote the {manifest.kind} {out}: method {manifest.calibration.method}, temperature "
        f"{manifest.calibration.temperature}, {manifest.word_rule} words, {head}{case}{context}."
    )


def _refuse(options: Mapping[str, object], remedy: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"{given[0]} is for a fit to --data. {remedy}.")


def _print_adjustment(fit: "VerdictFit") -> None:
    (low, high), (before, after) = fit.brier_gain, fit.brier
    print(
        f"Of {fit.answers} answers, {fit.precision:.1%} are yes. The model claimed "
        f"{fit.claimed[0]:.1%}, and now claims {fit.claimed[1]:.1%}."
    )
    finding = "That is within the noise of so few answers, so they show no gain."
    if low > 0:
        finding = "That is a gain beyond the noise."
    elif high < 0:
        finding = "That is a small loss: keep the model that you had."
    print(
        f"Brier {points(before)} before and {points(after)} after (cross-validated; the fall is "
        f"{points(low)} to {points(high)} at 95%). {finding}"
    )
    if fit.at_threshold:
        print(
            f"At {thresholds_text(fit.extractor.thresholds())}, precision is "
            f"{fit.at_threshold[0]:.1%}, and {fit.at_threshold[1]:.1%} of the right entities are "
            "kept. This holds only for text like this."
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
    masking = fit.extractor.manifest.masking
    if fit.masking and masking and masking.goal:
        print(
            f"{masking_text(fit.masking)} That shows a recall of "
            f"{masking.goal.target_recall} at {masking.goal.confidence_level:.0%} confidence, only "
            "for text like this."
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
