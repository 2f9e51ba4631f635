"""The backend for a GPU, which gets few shapes: each new one costs kernel choices and memory."""

import contextlib
import io
import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from surespan.backends.base import Ids, Logits
from surespan.backends.onnx import cuda
from surespan.backends.onnx.failures import gpu_error, is_out_of_memory
from surespan.backends.onnx.session import CPU_PROVIDER, Inputs, OnnxBackend, open_session
from surespan.errors import BackendError, GpuError, Problem

logger = logging.getLogger(__name__)

# Another process may have held the memory only for a moment.
_SHRUNK_SECONDS = 60


def open_on_gpu(graph: Path, gpu: int) -> onnxruntime.InferenceSession:
    # TF32 keeps ten bits of each fp32 mantissa, too few for the fp32 gate.
    options = {"device_id": str(gpu), "use_tf32": "0"}
    try:
        # It prints its errors as well, and stdout is kept for results.
        with contextlib.redirect_stdout(io.StringIO()):
            session = open_session(graph, [(cuda.PROVIDER, options), CPU_PROVIDER])
    except BackendError as error:
        raise gpu_error(error.__cause__ or error) from error
    # ONNX Runtime falls back to the CPU without an error; only the session knows.
    if session.get_providers()[0] != cuda.PROVIDER:
        raise GpuError(Problem("ONNX Runtime could not load its CUDA provider", cuda.GPU_EXTRA))
    return session


class GpuBackend(OnnxBackend):
    """Pads batches to a few shapes, and halves them if memory runs out.

    Every batch runs on one thread of its own, since cuDNN keeps its plans for each thread.
    """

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
        self._thread = ThreadPoolExecutor(1, "surespan-gpu")

    def warm_up(self) -> None:
        for shape in usual_shapes(window=self._window, budget=self.max_batch_tokens):
            self.try_shape(shape)

    def try_shape(self, shape: tuple[int, int]) -> None:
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
                parts.append(self._run_padded(part)[:step, :length])
                done += step
            except Exception as error:
                if step == 1 or not is_out_of_memory(error):
                    raise gpu_error(error) from error
                self._shrunk_budget = budget = shape[0] * shape[1] // 2
                self._shrunk_until = time.monotonic() + _SHRUNK_SECONDS
                logger.warning("Out of GPU memory: batches hold %d pieces for a minute.", budget)
        return np.concatenate(parts)

    def _run_padded(self, inputs: Inputs) -> Logits:
        run: Callable[[], list[Logits]] = partial(self._session.run, ["logits"], inputs)
        # Python ends every pool with the main thread, while the user's threads may go on.
        with contextlib.suppress(RuntimeError):
            run = self._thread.submit(run).result
        return run()[0]


def _filled(ids: Ids, shape: tuple[int, int]) -> Ids:
    """Pad to a shape. Spare rows repeat the last one, as a row of padding alone could give NaN."""
    filled = np.zeros(shape, dtype=np.int64)
    filled[: len(ids), : ids.shape[1]] = ids
    filled[len(ids) :] = filled[len(ids) - 1]
    return filled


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
