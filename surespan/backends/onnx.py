"""The ONNX Runtime backend."""

import contextlib
import ctypes
import logging
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from surespan.backends.base import PIECE_BUDGETS, Device, Logits, no_cuda
from surespan.backends.cpus import inference_threads
from surespan.errors import BackendError, InputError, first_line

logger = logging.getLogger(__name__)

_CPU = "CPUExecutionProvider"
_CUDA = "CUDAExecutionProvider"
_NO_DRIVER = "no NVIDIA driver is installed"
_ERRORS_ONLY = 3


class OnnxBackend:
    def __init__(self, graph: Path, *, precision: str, device: Device) -> None:
        self._session = _open_session(graph, device)
        self._takes_types = any(i.name == "token_type_ids" for i in self._session.get_inputs())
        self.provider: str = self._session.get_providers()[0]
        self.precision = precision
        self.piece_budget = PIECE_BUDGETS["cuda" if self.provider == _CUDA else "cpu"]

    def forward(self, pieces: NDArray[np.int64], mask: NDArray[np.int64]) -> Logits:
        inputs = {"input_ids": pieces, "attention_mask": mask}
        if self._takes_types:
            inputs["token_type_ids"] = np.zeros_like(pieces)
        try:
            logits: Logits = self._session.run(["logits"], inputs)[0]
        except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
            raise BackendError(
                f"{self.provider} failed on a batch of shape {pieces.shape} "
                f"({first_line(error)}). Export the bundle again, or choose another device."
            ) from error
        return logits


def check_device(device: Device) -> None:
    """Fail now, before any long work, if CUDA is asked for and plainly missing."""
    if device == "cuda" and (problem := _missing_for_cuda()):
        raise no_cuda(problem)


def _open_session(graph: Path, device: Device) -> onnxruntime.InferenceSession:
    if device == "cpu":
        return _session(graph, [_CPU])
    problem = _missing_for_cuda()
    if problem is None:
        # It reports a missing library with print(), and stdout is kept for results.
        with contextlib.redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
            # TF32 keeps ten bits of each fp32 mantissa, too few for the fp32 gate.
            session = _session(graph, [(_CUDA, {"use_tf32": "0"}), _CPU])
        # ONNX Runtime falls back to the CPU without an error; only the session knows.
        if session.get_providers()[0] == _CUDA:
            session.disable_fallback()
            return session
        problem = (
            "ONNX Runtime could not load the CUDA and cuDNN libraries. Install the [gpu] extra: "
            "pip install '.[gpu]' in surespan's folder"
        )
    if device == "cuda":
        raise no_cuda(problem)
    if not problem.startswith(_NO_DRIVER) and _CUDA in onnxruntime.get_available_providers():
        logger.warning("Running on the CPU: %s.", problem)
    return _session(graph, [_CPU])


def _missing_for_cuda() -> str | None:
    """What stands between us and a GPU, as far as can be told without loading a graph."""
    if _CUDA not in onnxruntime.get_available_providers():
        return "this build of ONNX Runtime has no CUDA support. Replace it with onnxruntime-gpu"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return f"{_NO_DRIVER}. Install one, or start the container with --gpus"
    if status := driver.cuInit(0):
        return (
            f"the NVIDIA driver finds no usable GPU (CUDA error {status}). Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES"
        )
    return None


def _session(graph: Path, providers: list[object]) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = inference_threads()
    try:
        return onnxruntime.InferenceSession(str(graph), options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
        raise InputError(
            f"ONNX Runtime {onnxruntime.__version__} cannot load {graph} ({first_line(error)}). "
            "Upgrade it, or export the bundle again."
        ) from error
