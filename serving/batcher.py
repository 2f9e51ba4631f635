"""One queue of windows for all requests, and the threads that run them in batches.

BentoML's own batcher counts items and not pieces, fails a whole batch for one error, and makes a
short request wait for all of a long one.
"""

import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from surespan.backends.backend import Backend
from surespan.backends.base import Rows
from surespan.backends.routing import Answers, RoutedRow, answers_of
from surespan.errors import DeviceLostError
from surespan.serving import metrics
from surespan.serving.admission import (
    OverloadedError,
    ThroughputEstimator,
    check_admission,
    jobs_to_keep,
)
from surespan.serving.device import SharedDevice

# How often in one deadline, or else in one longest wait, the queue is held against its speed.
_REVIEWS_IN_A_DEADLINE = 100
_REVIEWS_IN_A_WAIT = 10
# A job of at most this many pieces is short, and its wait is bounded.
_SHORT_PIECES = 512
# First rows of up to this many pieces count alike, so that single sentences go in their order.
_SENTENCE_PIECES = 64
# A short job is shed once it has waited this many times the bound, as the machine has slowed.
_WAITS_BEFORE_SHEDDING = 1.5
_SHARE_LEFT_TO_REOPEN = 0.9
# A later stage goes out of turn once so many batches wait for it. That bounds their wait, and the
# hidden states that are held.
_BATCHES_TO_GO_FIRST = 2
_NICENESS = 10


@dataclass(eq=False)
class _Job:
    rows: Sequence[RoutedRow]
    # For each stage, the rows that wait for it and their pieces. Short rows mostly come first.
    waiting: list[deque[RoutedRow]]
    waiting_pieces: list[int]
    # When its request came, and when it joined the queue and first ran.
    arrived: float
    accepted: float
    is_short: bool
    started: float | None = None
    # When its next row would end, in pieces, if all jobs were served at once at the same rate.
    turn: float = 0
    # The sum of `waiting_pieces`.
    pieces: int = 0
    answered: int = 0
    future: Future[Answers] = field(default_factory=Future)

    @property
    def first_stage(self) -> int:
        """The earliest stage that a row waits for. Its rows go first, so that later ones gather."""
        return next(stage for stage, rows in enumerate(self.waiting) if rows)

    def next_length(self, stage: int) -> int:
        return len(self.waiting[stage][0].pieces)

    def put(self, row: RoutedRow) -> None:
        self.waiting[row.stage].append(row)
        self.waiting_pieces[row.stage] += len(row.pieces)
        self.pieces += len(row.pieces)

    def take(self, stage: int) -> RoutedRow:
        """Return its next row for a stage, which no longer waits."""
        if self.started is None:
            self.started = time.monotonic()
            metrics.STAGE_SECONDS["queue"].observe(self.started - self.accepted)
        row = self.waiting[stage].popleft()
        self.waiting_pieces[stage] -= len(row.pieces)
        self.pieces -= len(row.pieces)
        return row

    def count_answer(self) -> None:
        self.answered += 1
        if self.answered == len(self.rows) and self.started is not None:
            metrics.STAGE_SECONDS["inference"].observe(time.monotonic() - self.started)
            with suppress(InvalidStateError):
                self.future.set_result(answers_of(self.rows))

    def fail(self, error: Exception) -> None:
        # The job may have failed already, or be cancelled at any moment.
        with suppress(InvalidStateError):
            self.future.set_exception(error)


_Batch = list[tuple[_Job, RoutedRow]]


class Batcher:
    """A queue whose jobs share the backend equally by pieces (self-clocked fair queueing).

    A batch is whatever waits when the backend is free, so an idle queue adds no delay. It runs
    on one core if there is work for the others, and otherwise takes them all. A row that goes on
    to a later stage joins the queue again, and shares a batch with others that wait for that one.

    Args:
        backend: What runs a batch.
        deadline_seconds: The time in which an accepted job must end.
        max_wait_seconds: The longest that a short job may be expected to wait.
        device: The cores or the GPU, if the queues of other models share them.
        name: The model's name in metrics.
    """

    def __init__(
        self,
        backend: Backend,
        *,
        deadline_seconds: float,
        max_wait_seconds: float = math.inf,
        device: SharedDevice | None = None,
        name: str = "default",
    ) -> None:
        self._backend = backend
        # The names under which the stages' pieces are counted. With none, they are not.
        self.stage_names: Sequence[str] = ()
        self._deadline = deadline_seconds
        self._max_wait = max_wait_seconds
        self._device = device or SharedDevice(backend.parallel_batches)
        self._changed = self._device.changed
        self._jobs: list[_Job] = []
        self._clock = 0.0
        self._speed = ThroughputEstimator(deadline_seconds)
        self._reviewed = time.monotonic()
        self._review_every = min(
            deadline_seconds / _REVIEWS_IN_A_DEADLINE, max_wait_seconds / _REVIEWS_IN_A_WAIT
        )
        self._busy_seconds = metrics.BUSY_SECONDS.labels(name)
        # While this many jobs wait, short ones are refused without a look at each.
        self._full_at = math.inf
        self._closed = False
        self._fewest_cores = 1 if backend.parallel_batches > 1 else self._device.cores
        self._device.join(self)
        self._threads = []
        for _ in range(backend.parallel_batches):
            thread = threading.Thread(target=self._work, name="surespan-batcher", daemon=True)
            thread.start()
            self._threads.append(thread)

    @property
    def depth(self) -> int:
        return len(self._jobs)

    @property
    def is_full(self) -> bool:
        """Whether a short job would be refused at once."""
        return self.depth >= self._full_at

    def waiting_seconds(self) -> float:
        return self._speed.seconds_for(sum(job.pieces for job in self._jobs))

    def submit(
        self, rows: Rows, *, routed_as: Backend | None = None, waited: float = 0
    ) -> Future[Answers]:
        """Queue the rows of one request.

        Args:
            rows: The piece ids of each window.
            routed_as: The backend under another threshold, for these rows alone.
            waited: The seconds of its deadline that the request has used.

        Returns:
            The future answers. Cancelling it drops the rows that have not run.

        Raises:
            OverloadedError: The job could not end in time, or would make another late.
        """
        now = time.monotonic()
        stages = range(self._backend.stage_count)
        job = _Job(
            (routed_as or self._backend).enter(rows),
            waiting=[deque() for _ in stages],
            waiting_pieces=[0 for _ in stages],
            arrived=now - waited,
            accepted=now,
            is_short=sum(map(len, rows)) <= _SHORT_PIECES,
        )
        for row in sorted(job.rows, key=lambda row: len(row.pieces)):
            job.put(row)
        if not rows:
            job.future.set_result(Answers([], []))
            return job.future
        with self._changed:
            self.check_room(job.pieces)
            job.turn = self._clock + max(job.next_length(job.first_stage), _SENTENCE_PIECES)
            self._jobs = self._live_jobs()
            self._jobs.append(job)
            self._device.publish_depth()
            self._device.wake()
        return job.future

    def check_room(self, pieces: int) -> None:
        """Raise OverloadedError unless the measured speed allows a job of this many pieces."""
        is_short = pieces <= _SHORT_PIECES
        with self._changed:
            if is_short and self.is_full:
                raise OverloadedError(self._max_wait)
            self._full_at = math.inf
            jobs = self._live_jobs()
            if is_short and self._expected_wait(pieces, jobs) > self._max_wait:
                # If there is no room for one sentence, there is none for more.
                if pieces <= _SENTENCE_PIECES:
                    self._full_at = _SHARE_LEFT_TO_REOPEN * self.depth
                raise OverloadedError(self._max_wait)
            work, waited = self._in_seconds(jobs)
            new_work = self._speed.seconds_for(pieces)
        check_admission(work, waited, new_work, deadline=self._deadline)

    def close(self) -> None:
        """Finish the jobs that were accepted, and stop."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        self._device.leave(self)

    def _live_jobs(self) -> list[_Job]:
        """List the jobs that have rows still to run, and a client waiting for them."""
        return [job for job in self._jobs if job.pieces and not job.future.done()]

    def _expected_wait(self, pieces: int, jobs: list[_Job]) -> float:
        # Until a new job ends, each other gets as much as it does, or all that it needs.
        share = max(pieces, _SENTENCE_PIECES)
        return self._speed.seconds_for(sum(min(job.pieces, share) for job in jobs))

    def _in_seconds(self, jobs: list[_Job]) -> tuple[list[float], list[float]]:
        """Return the work that each job has left, and how long it has waited."""
        now = time.monotonic()
        piece_seconds = self._speed.seconds_for(1)
        work = [job.pieces * piece_seconds for job in jobs]
        waited = [now - job.arrived for job in jobs]
        return work, waited

    def _review(self) -> None:
        """Drop the jobs that have ended, and now and then those that would end too late."""
        had_jobs = bool(self._jobs)
        self._jobs = self._live_jobs()
        now = time.monotonic()
        if now - self._reviewed >= self._review_every:
            self._reviewed = now
            self._shed_late_jobs(now)
        # Another queue may have stood back for this one.
        if had_jobs and not self._jobs and self._device.rivals(self):
            self._device.wake()
        self._device.publish_depth()

    def _shed_late_jobs(self, now: float) -> None:
        """If the machine has slowed, refuse some jobs now, or all would end too late."""
        too_early = now - _WAITS_BEFORE_SHEDDING * self._max_wait
        for job in self._jobs:
            if job.is_short and job.started is None and job.arrived < too_early:
                job.fail(OverloadedError(self._max_wait))
        self._jobs = self._live_jobs()
        work, waited = self._in_seconds(self._jobs)
        kept = jobs_to_keep(work, waited, deadline=self._deadline)
        retry_seconds = min(sum(work[:kept]), self._deadline)
        for job in self._jobs[kept:]:
            job.fail(OverloadedError(retry_seconds))
        del self._jobs[kept:]

    def _work(self) -> None:
        if sys.platform == "linux" and not self._backend.is_gpu:
            # There it holds for this thread alone. Under overload, refusals and probes go first.
            with suppress(OSError):
                os.nice(_NICENESS)
        while taken := self._next_batch():
            batch, cores = taken
            started = time.perf_counter()
            stage = batch[0][1].stage
            failures = self._run(batch, single_thread=cores < self._device.cores)
            seconds = (time.perf_counter() - started) * cores / self._device.cores
            self._busy_seconds.inc(seconds)
            metrics.count_pieces(self.stage_names, stage, _pieces(batch))
            with self._changed:
                self._device.give_back(self, cores, seconds)
                done = [entry for entry in batch if entry[1].is_answered or entry[0] in failures]
                # Each other model with work takes as long again.
                self._speed.record(_pieces(done), seconds * (1 + len(self._device.rivals(self))))
                self._receive(batch, failures)

    def _receive(self, batch: _Batch, failures: dict[_Job, Exception]) -> None:
        """Count the answers of a batch that has run, and queue its other rows again."""
        for job, row in batch:
            if job in failures:
                job.fail(failures[job])
            elif row.is_answered:
                job.count_answer()
            else:
                if not job.pieces:
                    job.turn = max(job.turn, self._clock) + _SENTENCE_PIECES
                    if job not in self._jobs:
                        self._jobs.append(job)
                job.put(row)

    def _next_batch(self) -> tuple[_Batch, int] | None:
        """Wait for a batch and the cores that it holds. Return None once closed and empty."""
        device = self._device
        with self._changed:
            while True:
                self._review()
                if self._jobs and device.free_cores >= self._fewest_cores and device.is_next(self):
                    break
                if self._closed and not self._jobs:
                    self._changed.notify_all()
                    return None
                self._changed.wait()
            batch = self._take()
            pieces_left = sum(job.pieces for job in self._jobs)
            rivals = device.rivals(self)
            fills_other_cores = pieces_left >= (device.cores - 1) * _pieces(batch)
            if rivals or fills_other_cores or device.free_cores < device.cores:
                cores = self._fewest_cores
            else:
                cores = device.cores
            device.take(self, cores)
            if (pieces_left or rivals) and device.free_cores:
                device.wake()
            return batch, cores

    def _next_stage(self) -> tuple[int, list[_Job]]:
        """Choose the stage to run, and list the jobs that have rows for it."""
        backend = self._backend
        for stage in reversed(range(1, backend.stage_count)):
            waiting = sum(job.waiting_pieces[stage] for job in self._jobs)
            if waiting >= _BATCHES_TO_GO_FIRST * backend.max_batch_tokens:
                break
        else:
            stage = min(self._jobs, key=lambda job: job.turn).first_stage
        return stage, [job for job in self._jobs if job.waiting[stage]]

    def _take(self) -> _Batch:
        """Take the row whose turn it is, then rows near its length, one a job in each round."""
        self._clock = max(self._clock, min(job.turn for job in self._jobs))
        index, offering = self._next_stage()
        stage = self._backend.stage(index)
        lead_length = min(offering, key=lambda job: job.turn).next_length(index)
        offering.sort(key=lambda job: (abs(job.next_length(index) - lead_length), job.turn))
        least_filled = 1 - stage.max_padding_share if stage.may_pad else 1
        batch: _Batch = []
        longest = pieces = 0
        # The list grows: a job whose row was taken offers its next one after the others.
        for job in offering:
            length = job.next_length(index)
            padded_size = (len(batch) + 1) * max(longest, length)
            is_too_large = padded_size > stage.max_batch_tokens
            is_too_padded = pieces + length < least_filled * padded_size
            if batch and (is_too_large or is_too_padded):
                continue
            batch.append((job, job.take(index)))
            longest = max(longest, length)
            pieces += length
            if job.pieces:
                job.turn += length
            if job.waiting[index]:
                offering.append(job)
        metrics.BATCH_FILL.observe(min(1, pieces / self._backend.max_batch_tokens))
        metrics.BATCH_PADDING.observe(1 - pieces / (len(batch) * longest))
        return batch

    def _run(self, batch: _Batch, *, single_thread: bool) -> dict[_Job, Exception]:
        """Run a batch. If it fails, run its rows alone, so that only the faulty row's job fails."""
        failures: dict[_Job, Exception] = {}
        try:
            self._backend.step([row for _, row in batch], single_thread=single_thread)
        except Exception as error:  # noqa: BLE001 (it goes to the job, and the thread lives on)
            if len(batch) == 1 or isinstance(error, DeviceLostError):
                return {job: error for job, _ in batch}
            for entry in batch:
                failures |= self._run([entry], single_thread=single_thread)
        return failures


def _pieces(batch: _Batch) -> int:
    return sum(len(row.pieces) for _, row in batch)
