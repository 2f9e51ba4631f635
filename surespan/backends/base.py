"""The backend interface, and the batching that every backend shares."""

from collections.abc import Iterator, Sequence
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from surespan.errors import BackendError, InputError

Device = Literal["auto", "cpu", "cuda"]
Logits = NDArray[np.float32]

# Padded pieces in one batch. A CPU gains nothing from more; a GPU needs more to be kept busy.
PIECE_BUDGETS = {"cpu": 512, "cuda": 16_384}


class Backend(Protocol):
    # What really runs the model, such as CPUExecutionProvider or pytorch:cuda.
    provider: str
    precision: str
    piece_budget: int

    def forward(self, pieces: NDArray[np.int64], mask: NDArray[np.int64]) -> Logits:
        """Logits `[rows, length, tags]` for right-padded pieces and their mask `[rows, length]`."""


def no_cuda(problem: str) -> InputError:
    return InputError(f"device 'cuda' cannot be used: {problem}. Or choose device 'cpu'.")


def plan_batches(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Group indices by length, so that rows x longest row stays within the budget.

    A row that is over the budget by itself gets a batch of its own.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > budget:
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


def run_rows(
    backend: Backend, rows: Sequence[Sequence[int]], *, progress: bool = False
) -> list[Logits]:
    """Logits `[pieces, tags]` for each row of pieces, in the order given."""
    found: dict[int, Logits] = {}
    shown = None if progress else True  # None: only on a terminal.
    with tqdm(total=len(rows), unit="window", leave=False, disable=shown) as bar:
        for batch in plan_batches([len(row) for row in rows], backend.piece_budget):
            logits = backend.forward(*pad_pieces([rows[index] for index in batch]))
            for index, row_logits in zip(batch, logits, strict=True):
                found[index] = row_logits[: len(rows[index])]
                if not np.isfinite(found[index]).all():
                    raise BackendError(
                        f"the model gives logits that are not numbers on {backend.provider}. "
                        "Its weights are broken: train or export it again."
                    )
            bar.update(len(batch))
    return [found[index] for index in range(len(rows))]
