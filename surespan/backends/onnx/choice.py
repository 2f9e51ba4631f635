"""Choosing the device and the graph."""

import contextlib
import logging
import sys
from collections.abc import Mapping
from pathlib import Path

import onnxruntime

from surespan.backends.base import Device, no_cuda
from surespan.backends.onnx import cuda
from surespan.backends.onnx.on_cpu import CpuBackend
from surespan.backends.onnx.on_gpu import GpuBackend
from surespan.backends.onnx.session import CPU_PROVIDER, OnnxBackend, open_session
from surespan.errors import BackendError, InputError

logger = logging.getLogger(__name__)

# Fastest first. A CPU runs fp16 only when asked to, and slowly; CUDA has no int8 kernels for it.
_PREFERRED = {"cpu": ("int8", "fp32", "fp16"), "cuda": ("fp16", "fp32")}


def check_device(device: Device) -> None:
    """Fail now, before any long work, if CUDA is asked for and plainly missing."""
    if device == "cuda" and (problem := cuda.find_gpus().problem):
        raise no_cuda(problem)


def open_backend(
    graphs: Mapping[str, Path], *, device: Device, window: int, gpu: int = 0
) -> OnnxBackend:
    """The fastest of `graphs`, which are by precision, on the best device that really loads."""
    on_cpu, on_gpu = (next((p for p in _PREFERRED[d] if p in graphs), None) for d in _PREFERRED)
    if device == "cuda" and on_gpu is None:
        raise no_cuda(f"precision {on_cpu} is for CPUs. Choose precision auto")
    if device != "cpu" and on_gpu:
        memory, problem, _ = cuda.find_gpus()
        if problem is None:
            if not 0 <= gpu < len(memory):
                raise InputError(f"there is no GPU {gpu}. Choose one from 0 to {len(memory) - 1}.")
            try:
                session = _cuda_session(graphs[on_gpu], gpu)
            except BackendError as error:
                problem = str(error).rstrip(".")
            else:
                budget = cuda.max_batch_tokens(memory[gpu])
                return GpuBackend(session, on_gpu, window=window, max_batch_tokens=budget)
        if device == "cuda":
            raise no_cuda(problem)
        has_cuda_build = cuda.PROVIDER in onnxruntime.get_available_providers()
        if has_cuda_build and not problem.startswith(cuda.NO_DRIVER):
            logger.warning("Running on the CPU: %s.", problem)
    assert on_cpu is not None
    return CpuBackend(graphs[on_cpu], on_cpu)


def _cuda_session(graph: Path, gpu: int) -> onnxruntime.InferenceSession:
    # TF32 keeps ten bits of each fp32 mantissa, too few for the fp32 gate.
    options = {"device_id": str(gpu), "use_tf32": "0"}
    # It reports a missing library with print(), and stdout is kept for results.
    with contextlib.redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
        session = open_session(graph, [(cuda.PROVIDER, options), CPU_PROVIDER])
    # ONNX Runtime falls back to the CPU without an error; only the session knows.
    if session.get_providers()[0] != cuda.PROVIDER:
        raise BackendError(
            "ONNX Runtime could not load the CUDA and cuDNN libraries. Install the [gpu] extra: "
            "pip install '.[gpu]' in surespan's folder."
        )
    return session
