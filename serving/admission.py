"""How much may wait in a queue whose jobs all share the backend equally."""

import math
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Leaves time for cutting and decoding, and for a measured speed that was too hopeful.
_SHARE_OF_DEADLINE = 0.8
# Between the two shares a job is kept, so that a small change of speed sheds nothing.
_SHARE_BEFORE_SHEDDING = 0.9
# Long enough that one stall is not taken for the speed of a whole deadline.
_MEMORY_IN_DEADLINES = 0.05


class OverloadedError(Exception):
    """The queue holds as much as can be done in time. There may be room in `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


class ThroughputEstimator:
    """A moving average of the seconds that a unit of work takes; 0 until some is recorded."""

    def __init__(self, deadline: float) -> None:
        self._memory = _MEMORY_IN_DEADLINES * deadline
        self._units = self._seconds = 0.0

    def record(self, units: int, seconds: float) -> None:
        kept = math.exp(-seconds / self._memory)
        self._units = kept * self._units + units
        self._seconds = kept * self._seconds + seconds

    def seconds_for(self, units: int) -> float:
        return units * self._seconds / max(self._units, 1)


def check_admission(
    work: Sequence[float], waited: Sequence[float], new: float, *, deadline: float
) -> None:
    """Raise OverloadedError unless a job of `new` seconds can join those with `work` left.

    A newcomer slows every accepted job, which must end in time after what it has `waited`. An
    empty queue takes any job, since waiting would not help it.

    Args:
        work: The seconds of work that each accepted job has left.
        waited: The seconds of its deadline that each has used.
        new: The seconds of work of the newcomer.
        deadline: The seconds that a request may take.
    """
    due = _SHARE_OF_DEADLINE * deadline
    if not work or max(waited) + sum(work) + new <= due:
        return
    left, age = np.array(work), np.array(waited)
    ends = _ends(left)
    delays = np.minimum(left, new)
    # A job that will miss its deadline in any case is no reason to refuse another.
    harmed = (age + ends + delays > due) & (age + left <= deadline)
    if harmed.any():
        raise OverloadedError(float(ends[harmed].min()))
    if new + delays.sum() > due:
        gone_after = np.minimum(ends, deadline - age).clip(0)
        raise OverloadedError(float(gone_after.min()))


def jobs_to_keep(work: Sequence[float], waited: Sequence[float], *, deadline: float) -> int:
    """Count the jobs, which are oldest first, that can stay now that the speed has fallen.

    Without the others, each of these that could end in time alone still does. The arguments are
    those of `check_admission`.
    """
    left, age = np.array(work), np.array(waited)
    could_end_alone = age + left <= deadline

    def too_many(count: int) -> bool:
        late = age[:count] + _ends(left[:count]) > _SHARE_BEFORE_SHEDDING * deadline
        return count > 1 and bool((late & could_end_alone[:count]).any())

    return bisect_left(range(1, len(work) + 1), True, key=too_many)


def _ends(left: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return when each job ends. By then every other has had as much, or all that it needed."""
    ordered = np.sort(left)
    smaller = np.searchsorted(ordered, left)
    ends: NDArray[np.float64] = np.append(0, ordered.cumsum())[smaller]
    return ends + left * (len(left) - smaller)
