"""What a stage must do, and the batching that all stages share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surespan.errors import InputError

# "auto", or the `device` of a provider in `onnx/choice.py`.
Device = Literal["auto", "cpu", "cuda", "webgpu"]
Rows = Sequence[Sequence[int]]
Ids = NDArray[np.int64]
Logits = NDArray[np.float32]
Hidden = NDArray[np.float32]


class Row(list[int]):
    """A window's piece ids, with the `positions` of those that a word takes its logits from."""

    __slots__ = ("positions",)

    def __init__(self, pieces: Sequence[int], positions: Sequence[int]) -> None:
        super().__init__(pieces)
        self.positions = positions


def positions_of(row: Sequence[int]) -> Sequence[int]:
    """Return the positions in a row whose logits are read. In a plain list, those are all."""
    return row.positions if isinstance(row, Row) else range(len(row))


class Output(NamedTuple):
    """Logits `[rows, length, tags]`, and what a stage that continues this one is to read."""

    logits: Logits
    hidden: Hidden | None = None


class Stage(ABC):
    """A network, or some layers of one, on a device. It states what it can do."""

    # What runs the network, for people: CPUExecutionProvider or pytorch:cpu, say.
    provider: str
    device: Device = "cpu"
    is_gpu = False
    precision = "fp32"
    # The most pieces in one batch, padding included.
    max_batch_tokens: int
    # The share of a batch that may be padding. Past it, a row is cheaper in another batch.
    max_padding_share = 0.1
    # How many batches it can run side by side, each on one core. That does more in all than
    # spreading each batch over the cores, which gives one batch sooner.
    parallel_batches = 1
    # False if padding would change its answers, so that only rows of one length share a batch.
    may_pad = True
    # Whether it reads the hidden states of the stage before it, as the layers after an exit do.
    continues = False

    @abstractmethod
    def forward(
        self, pieces: Ids, mask: Ids, hidden: Hidden | None, single_thread: bool, /
    ) -> Output:
        """Run one batch.

        Args:
            pieces: Piece ids `[rows, length]`, padded on the right.
            mask: `[rows, length]`, with 0 for padding.
            hidden: `[rows, length, width]` for a stage that continues another, and else None.
            single_thread: Whether other batches run beside this one, on the other cores.
        """

    def warm_up(self) -> None:  # noqa: B027 (most stages have nothing to do)
        """Do now what the first batches would otherwise wait for."""


def unusable_device(device: Device, problem: str) -> InputError:
    """Make the error for a device that was asked for. `problem` has no final full stop."""
    return InputError(f"device {device!r} cannot be used: {problem}. Or choose device 'cpu'.")


def plan_batches(
    lengths: Sequence[int], budget: int, *, may_pad: bool = True
) -> Iterator[list[int]]:
    """Group rows by length, and yield the indices of each batch, shortest row first.

    Args:
        lengths: The number of pieces in each row.
        budget: The most pieces in a batch, padding included. A longer row is a batch by itself.
        may_pad: Whether rows of different lengths may share a batch.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch:
            is_full = (len(batch) + 1) * lengths[index] > budget
            needs_padding = lengths[index] != lengths[batch[0]]
            if is_full or (needs_padding and not may_pad):
                yield batch
                batch = []
        batch.append(index)
    if batch:
        yield batch


def pad(rows: Rows, value: int = 0) -> Ids:
    """Return the rows as one array `[rows, length]`, filled on the right with `value`."""
    values, mask = pad_pieces(rows)
    return np.where(mask, values, value)


def pad_pieces(rows: Rows) -> tuple[Ids, Ids]:
    """Return the pieces and a mask, each `[rows, length]`. The mask is 0 for padding."""
    lengths = list(map(len, rows))
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    pieces = np.zeros(mask.shape, dtype=np.int64)
    pieces[mask] = np.fromiter(chain.from_iterable(rows), np.int64, sum(lengths))
    return pieces, mask.astype(np.int64)
