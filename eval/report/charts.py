"""The report's charts, as SVG. No text of the user's goes into one."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surespan.eval.evaluate import Evaluation
from surespan.eval.metrics import BINS, Outcomes, bin_of
from surespan.io.outputs import marked

DIAGRAM = marked("a reliability diagram", rb"(?s)\A<\?xml.*>share of entities that are right<")
_BEFORE = "#d1751d"
_AFTER = "#1f66b0"
_GUIDE = "#888888"
# A bin with fewer entities says little, and is drawn hollow.
_FEW = 20


def reliability_diagram(evaluation: Evaluation) -> str:
    """Draw the share of right entities against confidence, above the count in each bin."""
    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    top.plot([0, 1], [0, 1], color=_GUIDE, linestyle="--", linewidth=1)
    raw = evaluation.uncalibrated
    if evaluation.mc_dropout:
        _draw_curve(top, bottom, raw, "one pass", _BEFORE, bar_at=0.3)
        _draw_curve(top, bottom, evaluation.outcomes, "MC dropout", _AFTER, bar_at=0.7)
    elif evaluation.calibrated:
        _draw_curve(top, bottom, raw, "before calibration", _BEFORE, bar_at=0.3)
        _draw_curve(top, bottom, evaluation.outcomes, "after calibration", _AFTER, bar_at=0.7)
    else:
        _draw_curve(top, bottom, raw, "uncalibrated", _BEFORE, bar_at=0.5)
    top.set(xlim=(0, 1), ylim=(0, 1), ylabel="share of entities that are right")
    bottom.set(xlabel=f"confidence (hollow: fewer than {_FEW} entities)", ylabel="entities")
    return svg_of(figure)


def _draw_curve(
    top: Axes, bottom: Axes, outcomes: Outcomes, name: str, colour: str, *, bar_at: float
) -> None:
    """Draw one reliability curve and its counts. `bar_at` places a bar in its bin, from 0 to 1."""
    ece = outcomes.scores().ece
    if ece is None:
        return
    bins = bin_of(outcomes.confidence)
    used, counts = np.unique(bins, return_counts=True)
    stated = np.bincount(bins, weights=outcomes.confidence)[used] / counts
    right = np.bincount(bins, weights=outcomes.correct)[used] / counts
    top.plot(stated, right, color=colour, label=f"{name}: ECE {100 * ece:.1f}")
    faces = np.where(counts < _FEW, "white", colour).tolist()
    top.scatter(stated, right, facecolors=faces, edgecolors=colour, zorder=3, clip_on=False)
    bottom.bar((used + bar_at) / BINS, counts, width=0.4 / BINS, color=colour, log=True)
    _legend_above(top, columns=1)


def threshold_chart(evaluation: Evaluation) -> str:
    """Draw precision and recall against the threshold."""
    outcomes = evaluation.outcomes
    order = np.argsort(-outcomes.confidence)
    hits = np.cumsum(outcomes.correct[order])
    # At most 400 points, so that the page stays small for any corpus.
    shown = np.unique(np.linspace(0, len(order) - 1, min(400, len(order))).astype(int))
    thresholds = outcomes.confidence[order][shown]

    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(thresholds, hits[shown] / (shown + 1), color=_AFTER, label="precision")
    axes.plot(thresholds, hits[shown] / max(evaluation.overall.gold, 1), "k", label="recall")
    for index, threshold in enumerate(sorted(set(evaluation.thresholds.values()))):
        axes.axvline(threshold, color=_GUIDE, linestyle=":", label=None if index else "in use")
    axes.set(xlim=(0, 1), ylim=(0, 1.01), xlabel="threshold")
    axes.grid(alpha=0.2)
    _legend_above(axes, columns=3)
    return svg_of(figure)


def _legend_above(axes: Axes, *, columns: int) -> None:
    """Put the legend outside the plot, as a curve can pass through any part of that."""
    axes.legend(
        loc="lower left", bbox_to_anchor=(0, 1.01), ncols=columns, frameon=False, borderaxespad=0
    )


def svg_of(figure: Figure) -> str:
    """Return a figure as the text of an SVG file."""
    drawn = io.StringIO()
    # With a fixed salt and no date, the same figures give the same file. Text is left for the
    # viewer to draw, as Matplotlib's font lacks most scripts.
    style = matplotlib.rc_context({"svg.hashsalt": "surespan", "svg.fonttype": "none"})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()
