"""The one interface to a model: rows in; logits, and the stage that answered, out."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from typing import Self

import numpy as np
from tqdm import tqdm

from surespan.backends.base import Hidden, Ids, Logits, Rows, Stage, pad_pieces, plan_batches
from surespan.backends.routing import Answers, RoutedRow, answers_of, doubts_of
from surespan.confidence.efforts import Routing
from surespan.errors import BackendError

# With fewer batches for each thread, the last ones would leave cores idle for too long.
_BATCHES_FOR_A_THREAD = 3
# So many pieces go through one stage before the next. It bounds the hidden states that wait.
_PIECES_IN_A_WAVE = 32_768
_NEVER_ON = Routing()


class Backend:
    """Sends each row through a model's stages, until one is sure enough or none is left.

    The route of a row depends on that row alone. Threads may share a backend.

    Args:
        first: The first stage, which for most models is the only one. The backend has its
            provider, device, precision and limits.
        later: A function that opens each further stage. It is called once, and only if needed.
        routing: When a row goes on. With a threshold of None the first stage answers every row,
            and with 0 the last.
    """

    def __init__(
        self, first: Stage, later: Sequence[Callable[[], Stage]] = (), routing: Routing = _NEVER_ON
    ) -> None:
        self._first = first
        self._later = [cache(open_stage) for open_stage in later]
        self.routing = routing
        self.stage_count = 1 + len(later)
        # The stages that a row can reach under this threshold.
        self.stages = [first]
        if routing.threshold is not None:
            self.stages += [open_stage() for open_stage in self._later]

        self.provider = first.provider
        self.device = first.device
        self.is_gpu = first.is_gpu
        self.precision = first.precision
        self.parallel_batches = first.parallel_batches
        self.may_pad = first.may_pad
        self.max_batch_tokens = first.max_batch_tokens

    @classmethod
    def of(cls, stages: Sequence[Stage], routing: Routing) -> Self:
        """Join stages that are open already."""
        return cls(
            stages[0], [partial(stages.__getitem__, n) for n in range(1, len(stages))], routing
        )

    def run(self, rows: Rows, *, progress: bool = False) -> Answers:
        """Answer any number of rows, in batches of similar length.

        Args:
            rows: The piece ids of each window.
            progress: Whether to show a bar on a terminal.

        Returns:
            The answers, in the order of `rows`.
        """
        routed = self.enter(rows)
        self._finish(routed, progress=progress)
        return answers_of(routed)

    def trace(self, rows: Rows, *, progress: bool = False) -> list[RoutedRow]:
        """Run every row through every stage, which shows what any threshold would give.

        Args:
            rows: The piece ids of each window.
            progress: Whether to show a bar on a terminal.
        """
        routed = [RoutedRow(row, threshold=0) for row in rows]
        self._finish(routed, progress=progress)
        return routed

    def run_batch(self, rows: Rows) -> Answers:
        """Answer rows as one padded batch, whatever their number and lengths."""
        routed = waiting = self.enter(rows)
        while waiting:
            self.step(waiting)
            waiting = [row for row in waiting if not row.is_answered]
        return answers_of(routed)

    def enter(self, rows: Rows) -> list[RoutedRow]:
        """Put rows before their first stage, for a caller that batches them itself with `step`."""
        threshold = self.routing.threshold
        first = 0
        if threshold == 0 and not self.stages[-1].continues:
            # No earlier stage could answer, and the last one needs nothing from them.
            first = self.stage_count - 1
        return [RoutedRow(row, threshold, first) for row in rows]

    def step(self, batch: Sequence[RoutedRow], *, single_thread: bool = False) -> None:
        """Run a batch on one stage. Each row is then answered, or waits for the next stage.

        Args:
            batch: Rows that wait for the same stage. They may come from `enter` of any backend
                that has these stages.
            single_thread: Whether other batches run beside this one, on the other cores.

        Raises:
            BackendError: If the stage fails, or gives logits that are not finite. The rows are
                then as they were.
        """
        index = batch[0].stage
        stage = self.stage(index)
        rows = [row.pieces for row in batch]
        pieces, mask = pad_pieces(rows)
        logits, hidden = stage.forward(pieces, mask, _padded_hidden(batch, mask), single_thread)
        _check_finite(stage, logits, mask)
        for row, row_logits in zip(batch, logits, strict=True):
            row.logits.append(row_logits[: len(row.pieces)])
            row.hidden = None
            row.is_answered = True
        if index == self.stage_count - 1:
            return

        doubts = doubts_of(logits, rows, self.routing.rule).tolist()
        for number, (row, doubt) in enumerate(zip(batch, doubts, strict=True)):
            row.doubts.append(doubt)
            if row.threshold is not None and doubt >= row.threshold:
                row.is_answered = False
                row.stage += 1
                if hidden is not None:
                    # A view would keep the whole batch's.
                    row.hidden = hidden[number, : len(row.pieces)].copy()

    def _finish(self, rows: list[RoutedRow], *, progress: bool) -> None:
        """Run rows to their ends. Those that go on from a stage are batched together again."""
        lengths = [len(row.pieces) for row in rows]
        with ExitStack() as stack:
            bar = None
            if progress:
                # None shows it on a terminal alone.
                bar = tqdm(total=len(rows), unit="row", leave=False, disable=None)
                stack.enter_context(bar)
            pool = ThreadPoolExecutor(self.parallel_batches)
            stack.callback(pool.shutdown, cancel_futures=True)
            for wave in plan_batches(lengths, max(_PIECES_IN_A_WAVE, self.max_batch_tokens)):
                waiting = [rows[number] for number in wave]
                while waiting:
                    for answered in self._run_stage(waiting, pool):
                        if bar is not None:
                            bar.update(answered)
                    waiting = [row for row in waiting if not row.is_answered]

    def _run_stage(self, rows: list[RoutedRow], pool: ThreadPoolExecutor) -> Iterable[int]:
        """Run rows on the stage that they wait for, and yield how many each batch answers."""
        stage = self.stage(rows[0].stage)
        lengths = [len(row.pieces) for row in rows]
        batches = list(plan_batches(lengths, stage.max_batch_tokens, may_pad=stage.may_pad))
        in_parallel = 1 < self.parallel_batches <= len(batches) / _BATCHES_FOR_A_THREAD

        def run_batch(numbers: list[int]) -> int:
            batch = [rows[number] for number in numbers]
            self.step(batch, single_thread=in_parallel)
            return sum(row.is_answered for row in batch)

        if in_parallel:
            return pool.map(run_batch, batches)
        return map(run_batch, batches)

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
        routing = Routing(rule=self.routing.rule, threshold=threshold)
        return Backend(self._first, self._later, routing)

    def with_stages(self, replace: Callable[[int, Stage], Stage]) -> "Backend":
        """Return a backend that routes alike, with `replace(index, stage)` for each stage."""

        def open_replaced(index: int) -> Stage:
            return replace(index, self.stage(index))

        later = [partial(open_replaced, index) for index in range(1, self.stage_count)]
        return Backend(open_replaced(0), later, self.routing)


def _padded_hidden(batch: Sequence[RoutedRow], mask: Ids) -> Hidden | None:
    """Return the rows' hidden states `[rows, length, width]`, with zeros for the padding."""
    if batch[0].hidden is None:
        return None
    padded = np.zeros((*mask.shape, batch[0].hidden.shape[1]), dtype=np.float32)
    for number, row in enumerate(batch):
        padded[number, : len(row.pieces)] = row.hidden
    return padded


def _check_finite(stage: Stage, logits: Logits, mask: Ids) -> None:
    # The first test is the quicker, and the logits of padding do not count.
    if np.isfinite(logits).all() or np.isfinite(logits[mask > 0]).all():
        return
    raise BackendError(
        f"the {stage.precision} model gives logits that are NaN or infinite on "
        f"{stage.provider}. Choose precision fp32, or train or export it again."
    )
