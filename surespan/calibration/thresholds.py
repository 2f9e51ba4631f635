"""The lowest threshold at which precision can be shown to reach a target.

Thresholds are tested in a fixed order, from strict to lenient, up to the first that fails. The
first false claim can only be made at one place in that order, so the whole search has the error
rate of a single test. Taking the best cut on the sample would miss the target about half the time.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.calibration.bounds import LEVEL, Counts, design_effect, lower_bound, shown_share
from surespan.calibration.sample import Sample
from surespan.confidence import Calibration, Threshold
from surespan.errors import GateError, InputError
from surespan.eval.sampling import FEWEST_DOCUMENTS
from surespan.review.answers import Answers

logger = logging.getLogger(__name__)

# From strict to lenient: steps of 0.001 down to 0.9, and then of 0.005.
_GRID = np.concatenate([np.arange(999, 900, -1), np.arange(900, -1, -5)]) / 1000


@dataclass(frozen=True)
class Goal:
    """The precision to reach, over all labels together or for each."""

    precision: float
    per_label: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.precision < 1:
            raise InputError(
                f"target precision {self.precision} is not between 0 and 1. Give one such as 0.95."
            )


def warn_of_dropped_thresholds(old: Calibration, goal: Goal | None) -> None:
    """Warn if a new fit takes away a model's thresholds, and has no goal to find others for."""
    if old.threshold and goal is None:
        logger.warning("The old thresholds are dropped; --target-precision finds new ones.")


def choose_thresholds(
    goal: Goal, sample: Sample | Answers, held_out: NDArray[np.float64], labels: Sequence[str]
) -> Threshold:
    """Find the lowest thresholds that can be shown to reach a goal.

    Args:
        goal: The precision to reach.
        sample: Each entity's label, truth and document.
        held_out: Each entity's confidence under a fit that did not see its document.
        labels: The labels that get a threshold.

    Raises:
        GateError: With the precision that is reachable, if the goal is not.
    """
    out_of_reach = (
        f"precision {goal.precision} cannot be shown at {LEVEL:.0%} confidence, so nothing was "
        "written."
    )
    # The labels that share a threshold, under what messages call them.
    groups = {"overall": list(labels)}
    or_leave_out = ""
    if goal.per_label:
        groups = {f"for {label}": [label] for label in labels}
        or_leave_out = ", or leave a label out with --labels"

    by_label: dict[str, float] = {}
    reachable = []
    for where, group in groups.items():
        in_group = np.isin(sample.labels, group)
        documents = len(np.unique(sample.document[in_group]))
        if documents < FEWEST_DOCUMENTS:
            raise GateError(
                f"{out_of_reach} That needs entities in at least {FEWEST_DOCUMENTS} documents, and "
                f"{where} the model finds them in {documents}. Give more documents{or_leave_out}."
            )
        search = find_threshold(
            held_out[in_group], sample.correct[in_group], sample.document[in_group], goal.precision
        )
        if search.threshold is None:
            reachable.append(f"{math.floor(1000 * search.reachable) / 1000} {where}")
        else:
            by_label |= dict.fromkeys(group, search.threshold)
    if reachable:
        raise GateError(
            f"{out_of_reach} This data can show at most {', '.join(reachable)}. Lower the target "
            f"or give more documents{or_leave_out}."
        )
    return Threshold(
        target_precision=goal.precision,
        confidence_level=LEVEL,
        per_label=goal.per_label,
        by_label=by_label,
    )


@dataclass(frozen=True)
class ThresholdSearch:
    """A threshold, or None if the target is above `reachable`, the most that the data can show."""

    threshold: float | None
    reachable: float


def find_threshold(
    confidence: NDArray[np.float64],
    correct: NDArray[np.bool_],
    document: NDArray[np.intp],
    target: float,
) -> ThresholdSearch:
    """Find the lowest threshold at which some entities show a precision.

    Args:
        confidence: Each entity's, under a fit that did not see its document.
        correct: Whether each entity is right.
        document: The number of each entity's document.
        target: The precision, as a fraction.
    """
    if not len(confidence):
        return ThresholdSearch(None, 0.0)
    _, document = np.unique(document, return_inverse=True)

    def counts(threshold: float, worth: NDArray[np.generic]) -> tuple[Counts, Counts]:
        """Count the entities that each document keeps, if any, and sum their `worth`."""
        kept = confidence >= threshold
        entities = np.bincount(document, weights=kept)
        totals = np.bincount(document, weights=kept * worth)
        return entities[entities > 0], totals[entities > 0]

    # Above a strict threshold there are too few mistakes to tell how they cluster.
    least_effect = design_effect(*counts(0, correct))

    def promised(threshold: float) -> float:
        return lower_bound(*counts(threshold, confidence), least_effect)

    def shown(threshold: float) -> float:
        return shown_share(*counts(threshold, correct), least_effect)

    # The strictest thresholds keep too little to show anything, and would end the search at once.
    # It starts where the confidences themselves promise most, not where the outcomes look best.
    start = int(np.argmax([promised(threshold) for threshold in _GRID]))
    found = None
    for threshold in _GRID[start:]:
        if shown(threshold) < target:
            break
        found = float(threshold)
    return ThresholdSearch(found, shown(_GRID[start]))
