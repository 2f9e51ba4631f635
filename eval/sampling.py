"""How much of a figure is chance. Seeded, so that the same data gives the same answer."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from surespan.eval.metrics import METRICS, Outcomes, calibration_errors

RESAMPLES = 1_000
# Fewer say too little about how documents differ.
FEWEST_DOCUMENTS = 10
_FLOOR_DRAWS = 200

Interval = tuple[float, float]


def bootstrap_intervals(
    outcomes: Outcomes, document: NDArray[np.intp], *, resamples: int = RESAMPLES
) -> dict[str, Interval | None]:
    """95% percentile intervals. `document[i]` numbers example i's document, from 0.

    Whole documents are drawn, since a mistake tends to repeat within one.
    """
    draws = [draw.scores() for draw in _resampled(outcomes, document, resamples)]
    return {metric: _interval(getattr(draw, metric) for draw in draws) for metric in METRICS}


def share_interval(is_right: NDArray[np.bool_], document: NDArray[np.intp]) -> Interval | None:
    """The 95% interval of a share of items, each of which lies in `document`."""
    _, document, items = np.unique(document, return_inverse=True, return_counts=True)
    right, rng = np.bincount(document, weights=is_right), np.random.default_rng(0)
    draws = (rng.integers(len(items), size=len(items)) for _ in range(RESAMPLES * (len(items) > 1)))
    return _interval(right[drawn].sum() / items[drawn].sum() for drawn in draws)


def _resampled(outcomes: Outcomes, document: NDArray[np.intp], times: int) -> Iterator[Outcomes]:
    rng = np.random.default_rng(0)
    total = int(document.max()) + 1
    owners = document[outcomes.example], document[outcomes.gold_example]
    for _ in range(times if total > 1 else 0):
        drawn = np.bincount(rng.integers(total, size=total), minlength=total)
        predicted, gold = (np.repeat(np.arange(len(owner)), drawn[owner]) for owner in owners)
        yield outcomes.take(predicted, gold)


def _interval(draws: Iterable[float | None]) -> Interval | None:
    values = [value for value in draws if value is not None]
    if not values:
        return None
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)


def ece_floor(confidence: NDArray[np.float64]) -> float | None:
    """The ECE that these confidences would show on average if they were exactly right."""
    if not len(confidence):
        return None
    rng = np.random.default_rng(0)
    draws = (rng.random(len(confidence)) < confidence for _ in range(_FLOOR_DRAWS))
    return float(np.mean([calibration_errors(confidence, correct)[0] for correct in draws]))
