"""How much of a figure is chance. Seeded, so that the same data gives the same answer."""

from collections.abc import Iterator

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
    """Return the 95% percentile interval of each metric, or None where it has none.

    Whole documents are drawn, since a mistake tends to repeat within one.

    Args:
        outcomes: The judged entities.
        document: The number of each example's document, from 0.
        resamples: How many draws to make.
    """
    document_of_entity = document[outcomes.example]
    document_of_gold = document[outcomes.gold_example]
    documents = int(document.max()) + 1
    values: dict[str, list[float]] = {metric: [] for metric in METRICS}
    for drawn in _draws(documents, resamples):
        times = np.bincount(drawn, minlength=documents)
        predicted = _repeated_indices(times[document_of_entity])
        gold = _repeated_indices(times[document_of_gold])
        scores = outcomes.take(predicted, gold).scores()
        for metric in METRICS:
            value = getattr(scores, metric)
            if value is not None:
                values[metric].append(value)
    return {metric: _interval(values[metric]) for metric in METRICS}


def share_interval(is_right: NDArray[np.bool_], document: NDArray[np.intp]) -> Interval | None:
    """Return the 95% interval of a share of items, each of which lies in `document`."""
    _, document, items = np.unique(document, return_inverse=True, return_counts=True)
    right = np.bincount(document, weights=is_right)
    shares = [right[drawn].sum() / items[drawn].sum() for drawn in _draws(len(items), RESAMPLES)]
    return _interval(shares)


def ece_floor(confidence: NDArray[np.float64]) -> float | None:
    """Return the ECE that these confidences would show on average if they were exactly right."""
    if not len(confidence):
        return None
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(_FLOOR_DRAWS):
        correct = rng.random(len(confidence)) < confidence
        errors.append(calibration_errors(confidence, correct)[0])
    return float(np.mean(errors))


def _draws(documents: int, resamples: int) -> Iterator[NDArray[np.int64]]:
    """Yield draws of the documents' numbers, with replacement. A single document gives none."""
    if documents < 2:
        return
    rng = np.random.default_rng(0)
    for _ in range(resamples):
        yield rng.integers(documents, size=documents)


def _repeated_indices(times: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.repeat(np.arange(len(times)), times)


def _interval(values: list[float]) -> Interval | None:
    if not values:
        return None
    low, high = np.quantile(values, [0.025, 0.975])
    return float(low), float(high)
