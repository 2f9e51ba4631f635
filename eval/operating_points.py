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
    """The points for all labels together, under None, and then for each."""
    by_label = [(label, operating_points(outcomes.of_label(label))) for label in labels]
    return [(None, operating_points(outcomes)), *by_label]


def operating_points(outcomes: Outcomes) -> Goals:
    """The lowest threshold with the best F1, and with each of PRECISIONS. None is out of reach."""
    everything, right = np.sort(outcomes.confidence), np.sort(outcomes.confidence[outcomes.correct])
    kept = len(everything) - np.searchsorted(everything, _GRID)
    hits = len(right) - np.searchsorted(right, _GRID)
    gold = len(outcomes.gold_label)
    points = [
        OperatingPoint(threshold, hit / count, hit / gold, 2 * hit / (count + gold), count)
        for threshold, count, hit in zip(_GRID.tolist(), kept.tolist(), hits.tolist(), strict=True)
        if hit
    ]
    goals = {"best F1": max(points, key=lambda point: point.f1, default=None)}
    for goal in PRECISIONS:
        goals[f"{goal:.0%} precision"] = next((p for p in points if p.precision >= goal), None)
    return goals
