"""What `evaluate` prints. Figures are points out of 100."""

from collections.abc import Iterable

from surespan.cli.tables import masking_text, thresholds_text
from surespan.eval.evaluate import Breakdown, Evaluation
from surespan.eval.masking import MaskingScores
from surespan.eval.metrics import METRICS, Scores
from surespan.formatting import points, printable, table

_LEAKS_SHOWN = 10


def evaluation_text(result: Evaluation) -> str:
    """Give the figures of an evaluation, and then its conclusion, as paragraphs."""
    overview = table(_label_rows(result.scores) + _interval_rows(result))
    paragraphs = ["\n".join([overview, *_notes(result)])]
    if result.shows_masking and result.masking and result.masking.mentions:
        paragraphs.append(_masking_with_leaks(result.masking))
    if result.at_threshold:
        kept = table(_label_rows(result.at_threshold))
        paragraphs.append(f"At {thresholds_text(result.thresholds)}:\n{kept}")
    if result.by:
        slices = [(value, part.scores) for value, part in result.slices.items()]
        paragraphs.append(table(_rows(result.by, slices)))
    if result.conclusion:
        paragraphs.append(printable(result.conclusion.text))
    return "\n\n".join(paragraphs)


def _label_rows(breakdown: Breakdown) -> list[list[str]]:
    return _rows("label", [*breakdown.labels.items(), ("all", breakdown.overall)])


def _rows(heading: str, named: Iterable[tuple[str, Scores]]) -> list[list[str]]:
    rows = [[heading, *METRICS, "gold"]]
    for name, scores in named:
        figures = [points(getattr(scores, metric)) for metric in METRICS]
        rows.append([name, *figures, str(scores.gold)])
    return rows


def _interval_rows(result: Evaluation) -> list[list[str]]:
    lows = []
    highs = []
    for metric in METRICS:
        low, high = result.intervals[metric] or (None, None)
        lows.append(points(low))
        highs.append(points(high))
    return [["95% from", *lows, ""], ["to", *highs, ""]]


def _notes(result: Evaluation) -> list[str]:
    raw = "the model is uncalibrated"
    if result.calibrated:
        raw = f"ECE before calibration {points(result.uncalibrated.scores().ece)}"
    notes = [
        f"ECE floor {points(result.ece_floor)}; {raw}; sentence ECE {points(result.sentence_ece)}."
    ]
    if result.seqeval:
        figures = ", ".join(f"{name} {points(value)}" for name, value in result.seqeval.items())
        notes.append(f"seqeval, strict, on the file's own words: {figures}.")
    if result.inexpressible:
        notes.append(
            f"Gold entities that the model's words cannot express: {result.inexpressible}."
        )
    near = result.near_misses
    if near and near.predicted:
        notes.append(
            f"Near misses: {near.predicted}, of which {near.correct} right; ECE {points(near.ece)}."
        )
    return notes


def _masking_with_leaks(masking: MaskingScores) -> str:
    lines = [masking_text(masking)]
    for leak, times in masking.commonest_leaks(_LEAKS_SHOWN):
        shown = f"{leak.text!r:.60}"
        if leak.left != leak.text:
            shown += f" as {leak.left!r:.60}"
        lines.append(printable(f"  {times} x {leak.label} {shown} ({leak.place})"))
    return "\n".join(lines)
