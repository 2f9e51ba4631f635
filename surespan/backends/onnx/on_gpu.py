"""The backend for a GPU, which gets few shapes: each new one costs kernel choices and memory."""

import logging
import re
import time
from collections.abc import Iterator

import numpy as np
import onnxruntime

from surespan.backends.base import Ids, Logits
from surespan.backends.onnx.session import Inputs, OnnxBackend

logger = logging.getLogger(__name__)

_OUT_OF_MEMORY = re.compile(r"Failed to allocate|out of memory|ALLOC_FAILED|Available memory of")
# Another process may have held the memory only for a moment.
_SHRUNK_SECONDS = 60


class GpuBackend(OnnxBackend):
    """Pads batches to a few shapes, binds their memory, and halves them if it runs out."""

    device = "cuda"

    def __init__(
        self,
        session: onnxruntime.InferenceSession,
        precision: str,
        *,
        window: int,
        max_batch_tokens: int,
    ) -> None:
        super().__init__(session, precision)
        self._window, self.max_batch_tokens = window, max_batch_tokens
        self._shrunk_budget, self._shrunk_until = max_batch_tokens, 0.0

    def warm_up(self) -> None:
        for shape in usual_shapes(window=self._window, budget=self.max_batch_tokens):
            self.forward(np.zeros(shape, dtype=np.int64), np.ones(shape, dtype=np.int64))

    def _run(self, inputs: Inputs, single_thread: bool) -> Logits:
        rows, length = inputs["input_ids"].shape
        window = self._window if self.may_pad else length
        shrunk = time.monotonic() < self._shrunk_until
        budget = self._shrunk_budget if shrunk else self.max_batch_tokens
        parts = []
        done = 0
        while done < rows:
            step = min(rows - done, most_rows(length, window=window, budget=budget))
            shape = padded_shape(step, length, window=window)
            part = {name: _filled(ids[done : done + step], shape) for name, ids in inputs.items()}
            try:
                parts.append(self._run_bound(part)[:step, :length])
                done += step
            except Exception as error:
                if step == 1 or not _OUT_OF_MEMORY.search(str(error)):
                    raise
                self._shrunk_budget = budget = shape[0] * shape[1] // 2
                self._shrunk_until = time.monotonic() + _SHRUNK_SECONDS
                logger.warning("Out of GPU memory: batches hold %d pieces for a minute.", budget)
        return np.concatenate(parts)

    def _run_bound(self, inputs: Inputs) -> Logits:
        binding = self._session.io_binding()
        for name, ids in inputs.items():
            binding.bind_cpu_input(name, ids)
        binding.bind_output("logits", "cpu")
        self._session.run_with_iobinding(binding)
        logits: Logits = binding.copy_outputs_to_cpu()[0]
        return logits


def _filled(ids: Ids, shape: tuple[int, int]) -> Ids:
    """Pad to a shape. Spare rows repeat the last one, as a row of padding alone could give NaN."""
    taller = np.pad(ids, ((0, shape[0] - len(ids)), (0, 0)), mode="edge")
    return np.pad(taller, ((0, 0), (0, shape[1] - ids.shape[1])))


def padded_shape(rows: int, length: int, *, window: int) -> tuple[int, int]:
    """The smallest usual shape that holds the batch, with no row longer than the window."""
    return _rounded_up(rows, 1), max(length, min(_rounded_up(length, 16), window))


def usual_shapes(*, window: int, budget: int) -> Iterator[tuple[int, int]]:
    """Every shape of a batch within the budget, largest first, so that memory is claimed once."""
    lengths = {padded_shape(1, length, window=window)[1] for length in range(1, window + 1)}
    for length in sorted(lengths, reverse=True):
        rows = most_rows(length, window=window, budget=budget)
        while rows:
            yield rows, length
            rows //= 2


def most_rows(length: int, *, window: int, budget: int) -> int:
    """How many rows of this length stay within the budget after padding; at least one."""
    fitting = max(1, budget // padded_shape(1, length, window=window)[1])
    return 1 << (fitting.bit_length() - 1)


def _rounded_up(size: int, least: int) -> int:
    return max(least, 1 << (size - 1).bit_length())
