"""The report's charts, as SVG. No text of the user's goes into one."""

import io
import warnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surespan.eval.evaluate import Evaluation
from surespan.eval.metrics import BINS, bin_of
from surespan.io.outputs import marked

DIAGRAM = marked("a reliability diagram", rb"(?s)\A<\?xml.*>share of entities that are right<")
_BEFORE, _AFTER, _GUIDE = "#d1751d", "#1f66b0", "#888888"
# A bin with fewer entities says little, and is drawn hollow.
_FEW = 20


def reliability_diagram(evaluation: Evaluation) -> str:
    figure = Figure(figsize=(5.2, 5.2), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    top.plot([0, 1], [0, 1], color=_GUIDE, linestyle="--", linewidth=1)
    raw = evaluation.uncalibrated
    curves = [
        ("before calibration", raw, _BEFORE, 0.3),
        ("after calibration", evaluation.outcomes, _AFTER, 0.7),
    ]
    if evaluation.mc_dropout:
        curves = [("one pass", raw, _BEFORE, 0.3), ("MC dropout", evaluation.outcomes, _AFTER, 0.7)]
    elif not evaluation.calibrated:
        curves = [("uncalibrated", raw, _BEFORE, 0.5)]
    for name, outcomes, colour, shift in curves:
        ece = outcomes.scores().ece
        if ece is None:
            continue
        bins = bin_of(outcomes.confidence)
        used, counts = np.unique(bins, return_counts=True)
        stated = np.bincount(bins, weights=outcomes.confidence)[used] / counts
        right = np.bincount(bins, weights=outcomes.correct)[used] / counts
        top.plot(stated, right, color=colour, label=f"{name}: ECE {100 * ece:.1f}")
        faces = ["white" if count < _FEW else colour for count in counts]
        top.scatter(stated, right, facecolors=faces, edgecolors=colour, zorder=3, clip_on=False)
        bottom.bar((used + shift) / BINS, counts, width=0.4 / BINS, color=colour, log=True)
        _legend_above(top, columns=1)
    top.set(xlim=(0, 1), ylim=(0, 1), ylabel="share of entities that are right")
    bottom.set(xlabel=f"confidence (hollow: fewer than {_FEW} entities)", ylabel="entities")
    return svg_of(figure)


def threshold_chart(evaluation: Evaluation) -> str:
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
    drawn = io.StringIO()
    # With a fixed salt and no date, the same figures give the same file. Text is left for the
    # viewer to draw, as Matplotlib's font lacks most scripts.
    style = matplotlib.rc_context({"svg.hashsalt": "surespan", "svg.fonttype": "none"})
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()
