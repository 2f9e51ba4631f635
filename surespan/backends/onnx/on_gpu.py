"""The stage for any GPU, which gets few shapes: each new one costs kernel choices and memory."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from surespan.backends.base import Output
from surespan.backends.onnx.provider import GpuProvider
from surespan.backends.onnx.session import HIDDEN_IN, Inputs, OnnxStage
from surespan.errors import GpuError, InputError, Problem

logger = logging.getLogger(__name__)

# Another process may have held the memory only for a moment.
_SHRUNK_SECONDS = 60
_SMALLEST_BUDGET = 2_048
_SHORTEST_PADDED_ROW = 16
# A software driver gains nothing from large batches, and would warm up on them for an hour.
_SOFTWARE_BUDGET = 256


def open_gpu_stage(
    provider: GpuProvider, graphs: Mapping[str, Path], *, window: int, gpu: int
) -> "GpuStage":
    """Return a stage that has run a batch, or raise GpuError with the reason.

    Args:
        provider: What runs the graph.
        graphs: The .onnx files by precision. Of those that this GPU runs, the preferred one opens.
        window: The most pieces in a row.
        gpu: The number of the GPU.
    """
    survey = provider.survey()
    if survey.problems:
        raise GpuError(survey.problems[0])
    if not 0 <= gpu < len(survey.gpus):
        raise InputError(f"there is no GPU {gpu}. Choose one from 0 to {len(survey.gpus) - 1}.")
    card = survey.gpus[gpu]
    if card.problem:
        raise GpuError(card.problem)
    precisions = [name for name in provider.runnable(graphs) if name not in card.lacks]
    if not precisions:
        cause = f"the adapter {card.name} has no {', '.join(card.lacks)}"
        raise GpuError(Problem(cause, "Choose precision fp32"))
    precision = precisions[0]
    session = provider.open_session(graphs[precision], gpu)
    budget = _SOFTWARE_BUDGET if card.is_software else batch_budget(provider, card.memory)
    stage = GpuStage(provider, session, precision, window=window, max_batch_tokens=budget)
    stage.try_shape((1, min(_SHORTEST_PADDED_ROW, window)))
    return stage


def batch_budget(provider: GpuProvider, memory: int) -> int:
    """Allow about one padded piece for each MiB of `memory`, which is in bytes."""
    mebibytes = max(memory // 2**20, _SMALLEST_BUDGET)
    return min(_power_of_two_below(mebibytes), provider.max_batch_tokens)


class GpuStage(OnnxStage):
    """Pads batches to a few shapes, and halves them if memory runs out.

    Every batch runs on one and the same thread, since cuDNN keeps its plans for each thread.
    """

    def __init__(
        self,
        provider: GpuProvider,
        session: onnxruntime.InferenceSession,
        precision: str,
        *,
        window: int,
        max_batch_tokens: int,
    ) -> None:
        super().__init__(provider, session, precision)
        self.max_batch_tokens = max_batch_tokens
        self._provider = provider
        self._window = window
        self._shrunk_budget = max_batch_tokens
        self._shrunk_until = 0.0
        self._thread = ThreadPoolExecutor(1, "surespan-gpu")

    def warm_up(self) -> None:
        for shape in usual_shapes(window=self._window, budget=self.max_batch_tokens):
            self.try_shape(shape)

    def try_shape(self, shape: tuple[int, int]) -> None:
        hidden = None
        for value in self._session.get_inputs():
            if value.name == HIDDEN_IN:
                hidden = np.zeros((*shape, value.shape[-1]), dtype=np.float32)
        self.forward(np.zeros(shape, dtype=np.int64), np.ones(shape, dtype=np.int64), hidden, False)

    def _run(self, inputs: Inputs, single_thread: bool) -> Output:
        rows, length = inputs["input_ids"].shape
        window = self._window if self.may_pad else length
        budget = self.max_batch_tokens
        if time.monotonic() < self._shrunk_until:
            budget = self._shrunk_budget
        parts = []
        done = 0
        while done < rows:
            step = min(rows - done, most_rows(length, window=window, budget=budget))
            shape = padded_shape(step, length, window=window)
            part = {name: _filled(fed[done : done + step], shape) for name, fed in inputs.items()}
            try:
                parts.append([output[:step, :length] for output in self._run_padded(part)])
                done += step
            except Exception as error:
                if step == 1 or not self._provider.is_out_of_memory(error):
                    raise self._provider.explain_error(error) from error
                self._shrunk_budget = budget = shape[0] * shape[1] // 2
                self._shrunk_until = time.monotonic() + _SHRUNK_SECONDS
                logger.warning("Out of GPU memory: batches hold %d pieces for a minute.", budget)
        return Output(*map(np.concatenate, zip(*parts, strict=True)))

    def _run_padded(self, inputs: Inputs) -> list[NDArray[np.float32]]:
        run: Callable[[], list[Any]] = partial(self._session.run, self._output_names, inputs)
        with self._provider.lock:
            # Python ends every pool with the main thread, while the user's threads may go on.
            with contextlib.suppress(RuntimeError):
                run = self._thread.submit(run).result
            return run()


def _filled(values: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """Pad to a shape. Spare rows repeat the last one, as a row of padding alone could give NaN."""
    rows, length, *width = values.shape
    filled = np.zeros((*shape, *width), dtype=values.dtype)
    filled[:rows, :length] = values
    filled[rows:] = filled[rows - 1]
    return filled


def padded_shape(rows: int, length: int, *, window: int) -> tuple[int, int]:
    """Return the smallest usual shape that holds the batch, with no row longer than the window."""
    usual_length = max(_power_of_two_above(length), _SHORTEST_PADDED_ROW)
    return _power_of_two_above(rows), max(length, min(usual_length, window))


def usual_shapes(*, window: int, budget: int) -> Iterator[tuple[int, int]]:
    """Yield every shape within the budget, largest first, so that memory is claimed once."""
    lengths = {padded_shape(1, length, window=window)[1] for length in range(1, window + 1)}
    for length in sorted(lengths, reverse=True):
        rows = most_rows(length, window=window, budget=budget)
        while rows:
            yield rows, length
            rows //= 2


def most_rows(length: int, *, window: int, budget: int) -> int:
    """Count the rows of this length that stay within the budget after padding; at least one."""
    _, padded_length = padded_shape(1, length, window=window)
    return _power_of_two_below(max(1, budget // padded_length))


def _power_of_two_above(size: int) -> int:
    return 1 << (size - 1).bit_length()


def _power_of_two_below(size: int) -> int:
    return 1 << (size.bit_length() - 1)
