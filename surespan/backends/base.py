"""The backend interface, and the batching that every backend shares."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from surespan.errors import BackendError, InputError

Device = Literal["auto", "cpu", "cuda"]
Logits = NDArray[np.float32]

# With fewer batches for each lane, the last ones would leave lanes idle for too much of the time.
_BATCHES_FOR_A_LANE = 3


class Backend(Protocol):
    # What really runs the model, such as CPUExecutionProvider or pytorch:cuda.
    provider: str
    precision: str
    # Padded pieces in one batch.
    max_batch_tokens: int
    # False if padding would change its answers, so that only rows of one length share a batch.
    may_pad: bool
    # How many batches it can run side by side, each on one core. That does more in all than
    # spreading each batch over the cores, which gives one batch sooner.
    parallel_batches: int

    def forward(
        self, pieces: NDArray[np.int64], mask: NDArray[np.int64], single_thread: bool = False
    ) -> Logits:
        """Logits `[rows, length, tags]` for right-padded pieces and their mask `[rows, length]`."""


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


def pad(rows: Sequence[Sequence[int]], value: int = 0) -> NDArray[np.int64]:
    padded = np.full((len(rows), max(map(len, rows))), value, dtype=np.int64)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def pad_pieces(rows: Sequence[Sequence[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Pieces and mask. The mask hides the padding, so which piece fills it does not matter."""
    return pad(rows), pad([[1] * len(row) for row in rows])


def run_batch(
    backend: Backend, rows: Sequence[Sequence[int]], *, single_thread: bool = False
) -> list[Logits]:
    """Logits `[pieces, tags]` for each row, from one call of the backend."""
    padded = backend.forward(*pad_pieces(rows), single_thread)
    found = [logits[: len(row)] for row, logits in zip(rows, padded, strict=True)]
    if not all(np.isfinite(logits).all() for logits in found):
        raise BackendError(
            f"the {backend.precision} model gives logits that are NaN or infinite on "
            f"{backend.provider}. Choose precision fp32, or train or export it again."
        )
    return found


def run_rows(
    backend: Backend, rows: Sequence[Sequence[int]], *, progress: bool = False
) -> list[Logits]:
    """Logits `[pieces, tags]` for each row of pieces, in the order given."""
    lengths = [len(row) for row in rows]
    batches = list(plan_batches(lengths, backend.max_batch_tokens, may_pad=backend.may_pad))
    in_lanes = 1 < backend.parallel_batches <= len(batches) / _BATCHES_FOR_A_LANE

    def run(batch: list[int]) -> list[Logits]:
        return run_batch(backend, [rows[index] for index in batch], single_thread=in_lanes)

    found: dict[int, Logits] = {}
    shown = None if progress else True  # None: only on a terminal.
    pool = ThreadPoolExecutor(backend.parallel_batches)
    try:
        with tqdm(total=len(rows), unit="window", leave=False, disable=shown) as bar:
            results = pool.map(run, batches) if in_lanes else map(run, batches)
            for batch, logits in zip(batches, results, strict=True):
                found.update(zip(batch, logits, strict=True))
                bar.update(len(batch))
    finally:
        pool.shutdown(cancel_futures=True)
    return [found[index] for index in range(len(rows))]
