"""The one interface to a model: rows in; logits, and the stage that answered, out."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from surespan.backends.base import Ids, Logits, Rows, Stage, pad_pieces, plan_batches
from surespan.errors import BackendError

Doubts = NDArray[np.float64]

# With fewer batches for each thread, the last ones would leave cores idle for too long.
_BATCHES_FOR_A_THREAD = 3
# About one row in this many goes on to a later stage, and those should fill a batch there.
_ROWS_FOR_ONE_HANDED_ON = 4


class Answers(NamedTuple):
    """For each row, its logits `[pieces, tags]` and the index of the stage that gave them."""

    logits: list[Logits]
    stages: list[int]


class StageTrace(NamedTuple):
    """What one stage makes of every row."""

    logits: list[Logits]
    doubts: Doubts
    # The time for all the rows: beyond that of the stages before it, and if no other answers.
    added_seconds: float
    seconds_alone: float


def doubt(logits: Logits, mask: Ids) -> Doubts:
    """Return, for each row, the most that a piece's likeliest tag falls short of probability 1.

    This is the rule doubt/1. `logits` is `[rows, length, tags]`, and `mask` is 0 for padding.
    """
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
    piece_doubts = 1 - 1 / odds.sum(axis=-1)
    return np.asarray(np.where(mask, piece_doubts, 0).max(axis=1))


class Backend:
    """Sends each row through a model's stages, until one is sure enough or none is left.

    The route of a row depends on that row alone. Threads may share a backend.

    Args:
        first: The stage that reads every row, which for most models is the only one. The backend
            has its provider, device, precision and limits.
        later: A function that opens each further stage. It is called once, and only if needed.
        threshold: A row goes on to the next stage if its doubt reaches this. With None the first
            stage answers every row, and with 0 the last.
    """

    def __init__(
        self,
        first: Stage,
        later: Sequence[Callable[[], Stage]] = (),
        *,
        threshold: float | None = None,
    ) -> None:
        self._first = first
        self._later = [cache(open_stage) for open_stage in later]
        self.threshold = threshold
        self.stage_count = 1 + len(later)
        # The stages that a row can reach under this threshold.
        self.stages = [first]
        if threshold is not None:
            self.stages += [open_stage() for open_stage in self._later]

        self.provider = first.provider
        self.device = first.device
        self.is_gpu = first.is_gpu
        self.precision = first.precision
        self.parallel_batches = first.parallel_batches
        self.may_pad = first.may_pad
        self.max_padding_share = first.max_padding_share if first.may_pad else 0
        self.max_batch_tokens = first.max_batch_tokens
        # A GPU's budget is set by its memory, and cannot grow.
        if later and not first.is_gpu:
            self.max_batch_tokens *= _ROWS_FOR_ONE_HANDED_ON

    def run(self, rows: Rows, *, progress: bool = False) -> Answers:
        """Answer any number of rows, in batches of similar length.

        Args:
            rows: The piece ids of each window.
            progress: Whether to show a bar on a terminal.

        Returns:
            The answers, in the order of `rows`.
        """
        batches = self._plan(rows, may_pad=self.may_pad)
        in_parallel = 1 < self.parallel_batches <= len(batches) / _BATCHES_FOR_A_THREAD

        def run_batch(batch: list[int]) -> Answers:
            return self.run_batch([rows[index] for index in batch], single_thread=in_parallel)

        answers = _unanswered(len(rows))
        with ExitStack() as stack:
            results: Iterable[Answers] = map(run_batch, batches)
            if in_parallel:
                pool = ThreadPoolExecutor(self.parallel_batches)
                stack.callback(pool.shutdown, cancel_futures=True)
                results = pool.map(run_batch, batches)
            if progress:
                # None shows it on a terminal alone.
                bar = tqdm(results, total=len(batches), unit="batch", leave=False, disable=None)
                results = stack.enter_context(bar)
            for batch, result in zip(batches, results, strict=True):
                _copy_answers(result, answers, batch)
        return answers

    def run_batch(self, rows: Rows, *, single_thread: bool = False) -> Answers:
        """Answer one batch, for a caller that makes its batches itself.

        Args:
            rows: The piece ids of each window, within `max_batch_tokens` once padded.
            single_thread: Whether other batches run beside this one, on the other cores.

        Raises:
            BackendError: If a stage fails, or gives logits that are not finite.
        """
        return self._run_from(0, rows, single_thread=single_thread)

    def _run_from(self, index: int, rows: Rows, *, single_thread: bool) -> Answers:
        """Run a batch on one stage, and then its doubtful rows on the stages after it."""
        stage = self.stages[index]
        pieces, mask = pad_pieces(rows)
        padded = stage.forward(pieces, mask, single_thread)
        _check_finite(stage, padded, mask)
        logits = [padded[number, : len(row)] for number, row in enumerate(rows)]
        answers = Answers(logits, [index] * len(rows))
        if self.threshold is None or index == len(self.stages) - 1:
            return answers

        doubtful = np.flatnonzero(self.doubts(index, rows, padded, mask) >= self.threshold)
        doubtful_rows = [rows[number] for number in doubtful.tolist()]
        for batch in self._plan(doubtful_rows, may_pad=self.stages[index + 1].may_pad):
            handed_on = [doubtful_rows[number] for number in batch]
            better = self._run_from(index + 1, handed_on, single_thread=single_thread)
            _copy_answers(better, answers, doubtful[batch].tolist())
        return answers

    def _plan(self, rows: Rows, *, may_pad: bool) -> list[list[int]]:
        lengths = [len(row) for row in rows]
        return list(plan_batches(lengths, self.max_batch_tokens, may_pad=may_pad))

    def doubts(self, index: int, rows: Rows, logits: Logits, mask: Ids) -> Doubts:
        """Return the doubts that route a batch after a stage. The parity gate overrides this."""
        return doubt(logits, mask)

    def warm_up(self) -> None:
        """Do now what the first batches would otherwise wait for."""
        for stage in self.stages:
            stage.warm_up()

    def stage(self, index: int) -> Stage:
        """Return a stage, counted from 0, and open it if no row could reach it so far."""
        if index == 0:
            return self._first
        return self._later[index - 1]()

    def with_threshold(self, threshold: float | None) -> "Backend":
        """Return a backend that has the same loaded stages, and routes by another threshold."""
        return Backend(self._first, self._later, threshold=threshold)

    def with_stages(self, replace: Callable[[int, Stage], Stage]) -> "Backend":
        """Return a backend that routes alike, with `replace(index, stage)` for each stage."""

        def open_replaced(index: int) -> Stage:
            return replace(index, self.stage(index))

        later = [partial(open_replaced, index) for index in range(1, self.stage_count)]
        return Backend(open_replaced(0), later, threshold=self.threshold)

    def answered_by(self, index: int) -> "Backend":
        """Return a backend that gives every row the logits of one stage, at the least cost."""
        if index == 0:
            return self.with_threshold(None)
        return Backend(self.stage(index))

    def trace(self, rows: Rows, *, progress: bool = False) -> list[StageTrace]:
        """Run every row through every stage, which shows what any threshold would give.

        Args:
            rows: The piece ids of each window.
            progress: Whether to show a bar on a terminal.
        """
        traces = []
        for index in range(self.stage_count):
            alone = Backend(self.stage(index))
            alone.warm_up()
            started = time.perf_counter()
            logits = alone.run(rows, progress=progress).logits
            seconds = time.perf_counter() - started
            doubts = np.zeros(len(rows))
            for number, row_logits in enumerate(logits):
                no_padding = np.ones((1, len(row_logits)), np.int64)
                doubts[number] = doubt(row_logits[None], no_padding)[0]
            # Each stage reads the pieces anew, and so gains nothing from those before it.
            traces.append(StageTrace(logits, doubts, added_seconds=seconds, seconds_alone=seconds))
        return traces


def _check_finite(stage: Stage, logits: Logits, mask: Ids) -> None:
    # The first test is the quicker, and the logits of padding do not count.
    if np.isfinite(logits).all() or np.isfinite(logits[mask > 0]).all():
        return
    raise BackendError(
        f"the {stage.precision} model gives logits that are NaN or infinite on "
        f"{stage.provider}. Choose precision fp32, or train or export it again."
    )


def _unanswered(count: int) -> Answers:
    return Answers([np.empty((0, 0), np.float32)] * count, [0] * count)


def _copy_answers(source: Answers, target: Answers, places: Sequence[int]) -> None:
    for place, logits, stage in zip(places, source.logits, source.stages, strict=True):
        target.logits[place] = logits
        target.stages[place] = stage
