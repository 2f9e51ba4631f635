"""What `calibrate` prints. Figures are points out of 100."""

from pathlib import Path

from surespan.artifacts.manifest import Manifest
from surespan.calibration.comparison import CorpusFit
from surespan.calibration.labels import Fit
from surespan.calibration.verdicts import VerdictFit
from surespan.cli.tables import curve_table, masking_text, thresholds_text
from surespan.eval.masking import MaskingScores
from surespan.formatting import counted, points, table


def fit_text(fit: Fit) -> str:
    """Describe a fit to labelled text."""
    parts = []
    if fit.curve:
        parts.append(curve_table(fit.curve, "F1"))
    parts.append(_overall_change(fit))
    if fit.shows_a_change and (len(fit.corpora) > 1 or fit.corpora[0].lower_case_f1):
        parts.append(_corpora_table(fit.corpora))
    if kept := fit.at_threshold:
        parts.append(
            f"At {thresholds_text(fit.extractor.thresholds())}, precision goes from "
            f"{points(fit.after.precision)} to {points(kept.precision)}, and recall from "
            f"{points(fit.after.recall)} to {points(kept.recall)}. This holds only for text like "
            "this."
        )
    masking = fit.extractor.manifest.masking
    if fit.masking and masking and masking.goal:
        parts.append(
            f"{masking_text(fit.masking)} That shows a recall of {masking.goal.target_recall} at "
            f"{masking.goal.confidence_level:.0%} confidence, only for text like this."
        )
    if fit.masking and (without := fit.masking_without_goal):
        parts.append(_cost_of_goal(fit.masking, without))
    return "\n".join(parts)


def _cost_of_goal(with_goal: MaskingScores, without: MaskingScores) -> str:
    cost = (with_goal.over_masking or 0) - (without.over_masking or 0)
    compared = (
        f"With no goal it hides {points(without.masked_share)}% and {points(without.over_masking)}%"
    )
    if cost <= 0:
        return f"{compared}, so the goal costs nothing."
    return (
        f"{compared}, so the goal costs {points(cost)}% of other words. More documents, or a lower "
        "goal, would lower that."
    )


def adjustment_text(fit: VerdictFit) -> str:
    """Describe a fit to verdicts."""
    claimed_before, claimed_after = fit.claimed
    brier_before, brier_after = fit.brier
    least_gain, most_gain = fit.brier_gain
    if least_gain > 0:
        finding = "That is a gain beyond the noise."
    elif most_gain < 0:
        finding = "That is a small loss: keep the model that you had."
    else:
        finding = "That is within the noise of so few answers, so they show no gain."
    lines = [
        f"Of {fit.answers} answers, {fit.precision:.1%} are yes. The model claimed "
        f"{claimed_before:.1%}, and now claims {claimed_after:.1%}.",
        f"The cross-validated Brier score goes from {points(brier_before)} to "
        f"{points(brier_after)} (95% interval of the gain: {points(least_gain)} to "
        f"{points(most_gain)}). {finding}",
    ]
    if fit.at_threshold:
        precision, right_kept = fit.at_threshold
        lines.append(
            f"At {thresholds_text(fit.extractor.thresholds())}, precision is {precision:.1%}, and "
            f"{right_kept:.1%} of the right entities are kept. This holds only for text like this."
        )
    return "\n".join(lines)


def written_text(manifest: Manifest, out: Path) -> str:
    """Say what was written. Its manifest has the fitted values and the text rules."""
    return f"Wrote the {manifest.kind} {out} (calibration method: {manifest.calibration.method})."


def _overall_change(fit: Fit) -> str:
    f1 = points(fit.after.f1)
    if fit.before.f1 != fit.after.f1:
        f1 = f"{points(fit.before.f1)} under the old rules, and {f1} under the new"
    if not fit.shows_a_change:
        entities = counted(fit.after.predicted, "entity", "entities")
        return (
            f"F1 {f1}. With {entities} found, the data is too little to show whether the "
            "confidence is better now. `surespan evaluate` measures that on other text."
        )
    return (
        f"F1 {f1}. ECE {points(fit.before.ece)} with the old calibration, and "
        f"{points(fit.after.ece)} with the new (cross-validated)."
    )


def _corpora_table(corpora: list[CorpusFit]) -> str:
    """Give each corpus a row. A column that none has a figure for is left out."""
    rows = [["", "F1", "in lower case", "ECE", "Brier", "ECE if left out", "Brier if left out"]]
    for corpus in corpora:
        rows.append(_corpus_row(corpus))
    measured = [column for column in zip(*rows, strict=True) if set(column[1:]) != {"-"}]
    return table(list(zip(*measured, strict=True)))


def _corpus_row(corpus: CorpusFit) -> list[str]:
    lower_case = "-"
    if corpus.lower_case_f1:
        lower_case = _change(*corpus.lower_case_f1)
    left_out = ["-", "-"]
    if corpus.left_out:
        left_out = [points(corpus.left_out.ece), points(corpus.left_out.brier)]
    f1 = _change(corpus.before.f1, corpus.after.f1)
    ece = _change(corpus.before.ece, corpus.after.ece)
    brier = _change(corpus.before.brier, corpus.after.brier)
    return [corpus.name, f1, lower_case, ece, brier, *left_out]


def _change(old: float | None, new: float | None) -> str:
    return f"{points(old)} -> {points(new)}"
