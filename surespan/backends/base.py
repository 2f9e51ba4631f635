"""The backend interface, and the batching that every backend shares."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from surespan.errors import BackendError, InputError

Device = Literal["auto", "cpu", "cuda"]
Ids = NDArray[np.int64]
Logits = NDArray[np.float32]

# With fewer batches for each thread, the last ones would leave cores idle for too long.
_BATCHES_FOR_A_THREAD = 3


class Backend(ABC):
    """Runs a model on batches. It states what it can do, so callers never ask who it is."""

    # What runs the model, for people: CPUExecutionProvider or pytorch:cuda, say.
    provider: str
    device: Literal["cpu", "cuda"] = "cpu"
    precision = "fp32"
    # The most pieces in one batch, padding included.
    max_batch_tokens: int
    # How many batches it can run side by side, each on one core. That does more in all than
    # spreading each batch over the cores, which gives one batch sooner.
    parallel_batches = 1
    # False if padding would change its answers, so that only rows of one length share a batch.
    may_pad = True

    @property
    def max_padding_share(self) -> float:
        """The share of a batch that may be padding. Past it, a row is cheaper in another batch."""
        if not self.may_pad:
            return 0
        return 0.6 if self.device == "cuda" else 0.1

    @abstractmethod
    def forward(self, pieces: Ids, mask: Ids, single_thread: bool = False, /) -> Logits:
        """Run one batch.

        Args:
            pieces: Piece ids `[rows, length]`, padded on the right.
            mask: `[rows, length]`, with 0 for padding.
            single_thread: Whether other batches run beside this one, on the other cores.

        Returns:
            Logits `[rows, length, tags]`.
        """

    def warm_up(self) -> None:  # noqa: B027 (most backends have nothing to do)
        """Do now what the first batches would otherwise wait for."""


def no_cuda(problem: str) -> InputError:
    return InputError(f"device 'cuda' cannot be used: {problem}. Or choose device 'cpu'.")


def plan_batches(
    lengths: Sequence[int], budget: int, *, may_pad: bool = True
) -> Iterator[list[int]]:
    """Group indices by length, so that rows x longest row stays within the budget.

    A row that is over the budget by itself gets a batch of its own.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = (len(batch) + 1) * lengths[index] > budget
        if batch and (full or not (may_pad or lengths[index] == lengths[batch[0]])):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def pad(rows: Sequence[Sequence[int]], value: int = 0) -> Ids:
    values, mask = pad_pieces(rows)
    return np.where(mask, values, value)


def pad_pieces(rows: Sequence[Sequence[int]]) -> tuple[Ids, Ids]:
    """Pad rows, and return the pieces and a mask. The mask hides whichever piece fills them."""
    lengths = list(map(len, rows))
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    pieces = np.zeros(mask.shape, dtype=np.int64)
    pieces[mask] = np.fromiter(chain.from_iterable(rows), np.int64, sum(lengths))
    return pieces, mask.astype(np.int64)


def run_batch(
    backend: Backend, rows: Sequence[Sequence[int]], *, single_thread: bool = False
) -> list[Logits]:
    """Logits `[pieces, tags]` for each row, from one call of the backend."""
    pieces, mask = pad_pieces(rows)
    padded = backend.forward(pieces, mask, single_thread)
    if not (np.isfinite(padded).all() or np.isfinite(padded[mask > 0]).all()):
        raise BackendError(
            f"the {backend.precision} model gives logits that are NaN or infinite on "
            f"{backend.provider}. Choose precision fp32, or train or export it again."
        )
    return [padded[index, : len(row)] for index, row in enumerate(rows)]


def run_rows(
    backend: Backend, rows: Sequence[Sequence[int]], *, progress: bool = False
) -> list[Logits]:
    """Logits `[pieces, tags]` for each row of pieces, in the order given."""
    lengths = [len(row) for row in rows]
    batches = list(plan_batches(lengths, backend.max_batch_tokens, may_pad=backend.may_pad))
    in_parallel = 1 < backend.parallel_batches <= len(batches) / _BATCHES_FOR_A_THREAD

    def run(batch: list[int]) -> list[Logits]:
        return run_batch(backend, [rows[index] for index in batch], single_thread=in_parallel)

    found: dict[int, Logits] = {}
    with ExitStack() as stack:
        results: Iterable[list[Logits]] = map(run, batches)
        if in_parallel:
            pool = ThreadPoolExecutor(backend.parallel_batches)
            stack.callback(pool.shutdown, cancel_futures=True)
            results = pool.map(run, batches)
        if progress:
            # None shows it on a terminal alone.
            bar = tqdm(results, total=len(batches), unit="batch", leave=False, disable=None)
            results = stack.enter_context(bar)
        for batch, logits in zip(batches, results, strict=True):
            found.update(zip(batch, logits, strict=True))
    return [found[index] for index in range(len(rows))]
