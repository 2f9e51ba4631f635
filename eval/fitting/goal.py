"""From a precision goal to the thresholds that a model stores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.confidence import Threshold
from surespan.errors import GateError, InputError
from surespan.eval.fitting.sample import Sample
from surespan.eval.fitting.thresholds import LEVEL, find_threshold

# Fewer say too little about how documents differ.
FEWEST_DOCUMENTS = 10


@dataclass(frozen=True)
class Goal:
    precision: float
    per_label: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.precision < 1:
            raise InputError(
                f"target precision {self.precision} is not between 0 and 1. Give one such as 0.95."
            )


def choose_thresholds(
    goal: Goal, sample: Sample, held_out: NDArray[np.float64] | None, labels: Sequence[str]
) -> Threshold:
    """Thresholds for `labels`. Raises GateError, with what is reachable, if the goal is not."""
    out_of_reach = f"precision {goal.precision} cannot be shown at {LEVEL:.0%} confidence"
    if held_out is None or len(sample.documents) < FEWEST_DOCUMENTS:
        raise GateError(
            f"{out_of_reach}, so nothing was written. That needs a fitted calibration and entities "
            f"in at least {FEWEST_DOCUMENTS} documents; the model finds {len(sample.correct)} in "
            f"{len(sample.documents)}. Give more labelled text."
        )
    by_label: dict[str, float] = {}
    reachable = []
    for group in [[label] for label in labels] if goal.per_label else [labels]:
        mine = np.isin(sample.labels, group)
        search = find_threshold(
            held_out[mine], sample.correct[mine], sample.document[mine], goal.precision
        )
        if search.threshold is None:
            where = f"for {group[0]}" if goal.per_label else "overall"
            reachable.append(f"{math.floor(1000 * search.reachable) / 1000} {where}")
        else:
            by_label |= dict.fromkeys(group, search.threshold)
    if reachable:
        raise GateError(
            f"{out_of_reach}, so nothing was written. This data can show at most "
            f"{', '.join(reachable)}. Lower the target, or give more documents."
        )
    return Threshold(
        target_precision=goal.precision,
        confidence_level=LEVEL,
        per_label=goal.per_label,
        by_label=by_label,
    )
