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
from surespan.eval.sampling import FEWEST_DOCUMENTS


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
    goal: Goal, sample: Sample, held_out: NDArray[np.float64], labels: Sequence[str]
) -> Threshold:
    """Thresholds for `labels`. Raises GateError, with what is reachable, if the goal is not."""
    out_of_reach = (
        f"precision {goal.precision} cannot be shown at {LEVEL:.0%} confidence, so nothing was "
        "written."
    )
    or_leave_out = ", or leave a label out with --labels" if goal.per_label else ""
    by_label: dict[str, float] = {}
    reachable = []
    for group in [[label] for label in labels] if goal.per_label else [labels]:
        mine = np.isin(sample.labels, group)
        where = f"for {group[0]}" if goal.per_label else "overall"
        if (documents := len(np.unique(sample.document[mine]))) < FEWEST_DOCUMENTS:
            raise GateError(
                f"{out_of_reach} That needs entities in at least {FEWEST_DOCUMENTS} documents, and "
                f"{where} the model finds them in {documents}. Give more documents{or_leave_out}."
            )
        search = find_threshold(
            held_out[mine], sample.correct[mine], sample.document[mine], goal.precision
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
