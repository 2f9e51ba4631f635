"""Whether one more job can join a queue whose jobs all share the backend equally."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Leaves time for cutting and decoding, and for a measured speed that was too hopeful.
_SHARE_OF_DEADLINE = 0.8


class OverloadedError(Exception):
    """The queue holds as much as can be done in time. There may be room in `seconds`."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


def check_admission(
    work: Sequence[float], waited: Sequence[float], new: float, *, deadline: float
) -> None:
    """In seconds: the `work` that each job has left, how long it has `waited`, and the new one's.

    A newcomer slows every job that was accepted, so each of them must still end in time too. An
    empty queue takes any job, since waiting would not help it.
    """
    if not work:
        return
    left, age, due = np.array(work), np.array(waited), _SHARE_OF_DEADLINE * deadline
    ends = _ends(left)
    delays = np.minimum(left, new)
    # A job that will miss its deadline in any case is no reason to refuse another.
    harmed = (age + ends + delays > due) & (age + ends <= deadline)
    if harmed.any():
        raise OverloadedError(float(ends[harmed].min()))
    if new + delays.sum() > due:
        raise OverloadedError(float(np.minimum(ends, deadline - age).clip(0).min()))


def _ends(left: NDArray[np.float64]) -> NDArray[np.float64]:
    """By the time that a job ends, every other has had as much, or all that it needed."""
    ordered = np.sort(left)
    smaller = np.searchsorted(ordered, left)
    ends: NDArray[np.float64] = np.append(0, ordered.cumsum())[smaller]
    return ends + left * (len(left) - smaller)
