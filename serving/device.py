"""The cores or the GPU of a worker, which the queues of all its models share."""

import threading
import time
from typing import Protocol

from surespan.serving import metrics

# How old the gauge of waiting work may be, while the number of jobs stays the same.
_GAUGE_SECONDS = 0.1


class Queue(Protocol):
    @property
    def depth(self) -> int:
        """The number of jobs that wait."""

    def waiting_seconds(self) -> float: ...


class SharedDevice:
    """Of the queues that have work, the one that has had the least time goes next.

    All of it, and each queue's own state, is used under the lock of `changed`.

    Args:
        cores: How many batches can run at once.
        worker: The worker's number in metrics, from 0.
    """

    def __init__(self, cores: int, worker: int = 0) -> None:
        self.changed = threading.Condition()
        self.cores = self.free_cores = cores
        self._used: dict[Queue, float] = {}
        # The time that the last queue to run had had by then.
        self._clock = 0.0
        self._requests_gauge = metrics.QUEUE_REQUESTS.labels(worker)
        self._seconds_gauge = metrics.QUEUE_SECONDS.labels(worker)
        self._published_jobs = -1
        self._published_at = 0.0

    def join(self, queue: Queue) -> None:
        with self.changed:
            self._used[queue] = self._clock

    def leave(self, queue: Queue) -> None:
        with self.changed:
            self._used.pop(queue, None)

    def rivals(self, queue: Queue) -> list[Queue]:
        """List the other queues that have work."""
        return [other for other in self._used if other is not queue and other.depth]

    def is_next(self, queue: Queue) -> bool:
        """Say whether no other queue with work has had less time."""
        return all(self._used[queue] <= self._used[other] for other in self.rivals(queue))

    def take(self, queue: Queue, cores: int) -> None:
        self.free_cores -= cores
        # A queue saves up no time while it is idle.
        self._clock = self._used[queue] = max(self._used[queue], self._clock)

    def give_back(self, queue: Queue, cores: int, seconds: float) -> None:
        self.free_cores += cores
        self._used[queue] += seconds
        if len(self._used) > 1:
            self.changed.notify_all()

    def wake(self) -> None:
        """Wake a thread that can take a batch. With several queues, any one may be another's."""
        if len(self._used) == 1:
            self.changed.notify()
        else:
            self.changed.notify(self.cores * len(self._used))

    def publish_depth(self) -> None:
        """Update the gauges of the work that waits."""
        now = time.monotonic()
        jobs = sum(queue.depth for queue in self._used)
        if jobs == self._published_jobs and now < self._published_at + _GAUGE_SECONDS:
            return
        self._published_jobs = jobs
        self._published_at = now
        self._requests_gauge.set(jobs)
        self._seconds_gauge.set(sum(queue.waiting_seconds() for queue in self._used))
