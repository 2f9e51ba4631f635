"""How much of a figure is chance. Seeded, so that the same data gives the same answer."""

import numpy as np
from numpy.typing import NDArray

from surespan.eval.metrics import METRICS, Outcomes, calibration_errors

RESAMPLES = 1_000
_FLOOR_DRAWS = 200

Interval = tuple[float, float]


def bootstrap_intervals(
    outcomes: Outcomes, document: NDArray[np.intp], *, resamples: int = RESAMPLES
) -> dict[str, Interval | None]:
    """95% percentile intervals. `document[i]` numbers example i's document, from 0.

    Whole documents are drawn, since a mistake tends to repeat within one.
    """
    rng = np.random.default_rng(0)
    total = int(document.max()) + 1
    owners = document[outcomes.example], document[outcomes.gold_example]
    draws = []
    for _ in range(resamples if total > 1 else 0):
        times = np.bincount(rng.integers(total, size=total), minlength=total)
        predicted, gold = (np.repeat(np.arange(len(owner)), times[owner]) for owner in owners)
        draws.append(outcomes.take(predicted, gold).scores())

    def interval(metric: str) -> Interval | None:
        values = [value for draw in draws if (value := getattr(draw, metric)) is not None]
        if not values:
            return None
        low, high = np.quantile(values, [0.025, 0.975])
        return float(low), float(high)

    return {metric: interval(metric) for metric in METRICS}


def ece_floor(confidence: NDArray[np.float64]) -> float | None:
    """The ECE that these confidences would show on average if they were exactly right."""
    if not len(confidence):
        return None
    rng = np.random.default_rng(0)
    draws = (rng.random(len(confidence)) < confidence for _ in range(_FLOOR_DRAWS))
    return float(np.mean([calibration_errors(confidence, correct)[0] for correct in draws]))
