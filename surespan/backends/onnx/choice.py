"""Choosing the device and the graph."""

import logging
from collections.abc import Mapping
from pathlib import Path

import onnxruntime

from surespan.backends.base import Device, no_cuda
from surespan.backends.onnx import cuda
from surespan.backends.onnx.on_cpu import CpuBackend
from surespan.backends.onnx.on_gpu import GpuBackend, open_on_gpu
from surespan.backends.onnx.session import OnnxBackend
from surespan.errors import GpuError, InputError

logger = logging.getLogger(__name__)

# Fastest first. A CPU runs fp16 only when asked to, and slowly; CUDA has no int8 kernels for it.
PREFERRED = {"cpu": ("int8", "fp32", "fp16"), "cuda": ("fp16", "fp32")}


def check_device(device: Device) -> None:
    """Fail now, before any long work, if CUDA is asked for and plainly missing."""
    if device != "cuda":
        return
    cards, _, problem = cuda.find_gpus()
    if problem := problem or cuda.library_problem():
        raise no_cuda(str(problem))
    if all(card.problem for card in cards):
        raise no_cuda(str(cards[0].problem))


def open_backend(
    graphs: Mapping[str, Path], *, device: Device, window: int, gpu: int = 0
) -> OnnxBackend:
    """The fastest of `graphs`, which are by precision, on the best device that really runs."""
    on_cpu, on_gpu = (next((p for p in PREFERRED[d] if p in graphs), None) for d in PREFERRED)
    if device == "cuda" and on_gpu is None:
        raise no_cuda(f"precision {on_cpu} is for CPUs. Choose precision auto")
    if device != "cpu" and on_gpu:
        try:
            return open_gpu_backend(graphs[on_gpu], on_gpu, window=window, gpu=gpu)
        except GpuError as error:
            if device == "cuda":
                raise no_cuda(str(error.problem)) from error
            has_cuda_build = cuda.PROVIDER in onnxruntime.get_available_providers()
            if has_cuda_build and error.problem not in (cuda.NO_DRIVER, cuda.HIDDEN):
                logger.warning("Running on the CPU: %s.", error.problem)
    assert on_cpu is not None
    return CpuBackend(graphs[on_cpu], on_cpu)


def open_gpu_backend(graph: Path, precision: str, *, window: int, gpu: int) -> GpuBackend:
    """Return a backend that has run a batch, or raise GpuError with the reason."""
    cards, _, problem = cuda.find_gpus()
    if problem := problem or cuda.library_problem():
        raise GpuError(problem)
    if not 0 <= gpu < len(cards):
        raise InputError(f"there is no GPU {gpu}. Choose one from 0 to {len(cards) - 1}.")
    if problem := cards[gpu].problem:
        raise GpuError(problem)
    budget = cuda.max_batch_tokens(cards[gpu].memory)
    backend = GpuBackend(open_on_gpu(graph, gpu), precision, window=window, max_batch_tokens=budget)
    backend.try_shape((1, min(16, window)))
    return backend
