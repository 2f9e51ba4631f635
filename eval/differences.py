"""How far two models differ on the same text, and how far chance could have moved that figure."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.manifest import Check
from surespan.eval import sampling
from surespan.eval.metrics import BINS, Outcomes, bin_of

Metric = Literal["f1", "ece"]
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
    value, entities = first.difference(second, metric), len(first.gold_label)
    if value is None or not entities:
        return None
    # With too few documents their examples are drawn, which are less independent.
    for unit in (document, np.arange(len(document))):
        if len(np.unique(unit[first.gold_example])) >= sampling.FEWEST_DOCUMENTS:
            draws = _drawn(first, metric, unit) - _drawn(second, metric, unit)
            low, high = np.nanquantile(draws, [0.025, 0.975])
            return Difference(value, float(np.nanstd(draws)), entities, (float(low), float(high)))
    # With nothing to draw from, take the most that two unrelated shares of the entities can vary.
    return Difference(value, math.sqrt(0.5 / entities), entities, None)


def _drawn(outcomes: Outcomes, metric: Metric, unit: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return the metric for each seeded draw of the units, and NaN where a draw has none.

    Both metrics are ratios of sums, so a draw only weighs each unit's own sums.
    """
    units, owner = int(unit.max()) + 1, unit[outcomes.example]
    counts = np.bincount(owner, minlength=units)
    sums = np.zeros((units, BINS))
    if metric == "f1":
        counts += np.bincount(unit[outcomes.gold_example], minlength=units)
        np.add.at(sums, (owner, 0), 2.0 * outcomes.correct)
    else:
        np.add.at(
            sums, (owner, bin_of(outcomes.confidence)), outcomes.confidence - outcomes.correct
        )

    rng, figures = np.random.default_rng(0), np.full(sampling.RESAMPLES, np.nan)
    for draw in range(sampling.RESAMPLES):
        times = np.bincount(rng.integers(units, size=units), minlength=units)
        if total := times @ counts:
            figures[draw] = np.abs(times @ sums).sum() / total
    return figures
