"""The thresholds that meet common goals on an evaluation's own data."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surespan.eval.metrics import Outcomes

PRECISIONS = (0.8, 0.9, 0.95)
# Thresholds have three decimals, so that the one shown gives exactly the figures beside it.
_GRID = np.arange(1000) / 1000


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float
    precision: float
    recall: float
    f1: float
    kept: int


Goals = dict[str, OperatingPoint | None]


def threshold_choices(outcomes: Outcomes, labels: Iterable[str]) -> list[tuple[str | None, Goals]]:
    """Return the points for all labels together, under None, and then for each."""
    choices: list[tuple[str | None, Goals]] = [(None, operating_points(outcomes))]
    for label in labels:
        choices.append((label, operating_points(outcomes.of_label(label))))
    return choices


def operating_points(outcomes: Outcomes) -> Goals:
    """Find the lowest threshold with the best F1, and with each of PRECISIONS, or None."""
    everything = np.sort(outcomes.confidence)
    right = np.sort(outcomes.confidence[outcomes.correct])
    gold = len(outcomes.gold_label)
    points = []
    for threshold in _GRID.tolist():
        kept = len(everything) - int(np.searchsorted(everything, threshold))
        hits = len(right) - int(np.searchsorted(right, threshold))
        if hits:
            f1 = 2 * hits / (kept + gold)
            points.append(OperatingPoint(threshold, hits / kept, hits / gold, f1, kept))

    goals = {"best F1": max(points, key=lambda point: point.f1, default=None)}
    for goal in PRECISIONS:
        reaching = (point for point in points if point.precision >= goal)
        goals[f"{goal:.0%} precision"] = next(reaching, None)
    return goals
