"""How far two models differ on the same text, and how far chance could have moved that figure."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.history import Check
from surespan.eval import sampling
from surespan.eval.metrics import BINS, Outcomes, bin_of

# The gap is between the mean confidence and the precision: the ECE of a single bin.
Metric = Literal["f1", "ece", "gap"]
# The name of the check that a gate has seen enough entities.
EVIDENCE = "entities_compared"

# Standard errors in a one-sided bound of 95%.
_ERRORS = 1.645
# The rule of three: what never happens among n entities may still befall 3 in n. A bootstrap sees
# no spread at all in a sample on which both models happen to agree.
_UNSEEN = 3


@dataclass(frozen=True)
class Difference:
    """One model's figure minus another's, measured on `entities` gold entities."""

    value: float
    standard_error: float
    entities: int
    # The bootstrap's 95% interval, if there were enough documents for one.
    interval: sampling.Interval | None

    @property
    def margin(self) -> float:
        """Return how much the true difference may exceed `value`, with a confidence of 95%."""
        return math.hypot(_ERRORS * self.standard_error, _UNSEEN / self.entities)

    def entities_needed(self, *, limit: float, harm: float) -> int:
        """Count the entities with which `value` plus `margin` would be at most `harm`.

        A value over its `limit` fails anyway, and is taken to have come down to it.
        """
        room = harm - min(self.value, limit)
        # With n entities the margin's square is spread / n + (_UNSEEN / n) ** 2.
        spread = (_ERRORS * self.standard_error) ** 2 * self.entities
        return round((spread + math.hypot(spread, 2 * _UNSEEN * room)) / (2 * room**2))


def evidence_check(entities: int, needed: int) -> Check:
    """Return the check that a gate compared at least the `needed` number of entities."""
    return Check.of(entities, "at_least", needed, "count")


def paired_difference(
    first: Outcomes, second: Outcomes, metric: Metric, document: NDArray[np.intp]
) -> Difference | None:
    """Measure first minus second, with the same documents drawn for both.

    Args:
        first, second: Two models' outcomes on one corpus.
        metric: The figure to compare.
        document: The number of each example's document, from 0.

    Returns:
        None if there is no gold entity, or one side has no such figure.
    """
    examples = np.arange(len(document))
    entities = len(first.gold_label)
    ours = _Sums.of(first, metric, len(examples))
    theirs = _Sums.of(second, metric, len(examples))
    once = np.ones(len(examples), dtype=np.intp)
    value = ours.figure(once) - theirs.figure(once)
    if math.isnan(value) or not entities:
        return None
    # With too few documents their examples are drawn, which are less independent.
    for unit in (document, examples):
        if len(np.unique(unit[first.gold_example])) >= sampling.FEWEST_DOCUMENTS:
            draws = [ours.figure(times) - theirs.figure(times) for times in _draws(unit)]
            low, high = np.nanquantile(draws, [0.025, 0.975])
            return Difference(value, float(np.nanstd(draws)), entities, (float(low), float(high)))
    # With nothing to draw from, take the most that two unrelated shares of the entities can vary.
    return Difference(value, math.sqrt(0.5 / entities), entities, None)


def _draws(unit: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """Draw whole units, and yield how many times each example is in the draw."""
    rng = np.random.default_rng(0)
    units = int(unit.max()) + 1
    for _ in range(sampling.RESAMPLES):
        yield np.bincount(rng.integers(units, size=units), minlength=units)[unit]


@dataclass(frozen=True)
class _Sums:
    """Each example's part in a metric's two sums, so that a draw has only to weigh them."""

    # `[examples, BINS]`. Only ECE uses more than the first bin.
    numerator: NDArray[np.float64]
    # `[examples]`.
    denominator: NDArray[np.intp]

    @classmethod
    def of(cls, outcomes: Outcomes, metric: Metric, examples: int) -> Self:
        denominator = np.bincount(outcomes.example, minlength=examples)
        cell = outcomes.example * BINS
        amount = outcomes.confidence - outcomes.correct
        if metric == "ece":
            cell += bin_of(outcomes.confidence)
        if metric == "f1":
            amount = 2 * outcomes.correct.astype(np.float64)
            denominator += np.bincount(outcomes.gold_example, minlength=examples)
        numerator = np.bincount(cell, weights=amount, minlength=examples * BINS)
        return cls(numerator.reshape(examples, BINS).astype(np.float64), denominator)

    def figure(self, times: NDArray[np.intp]) -> float:
        """Return the metric with each example counted so many times, or NaN if there is none."""
        total = times @ self.denominator
        if not total:
            return math.nan
        return float(np.abs(times @ self.numerator).sum() / total)
