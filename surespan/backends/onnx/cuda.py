"""What the NVIDIA driver says, asked without creating a context on any GPU."""

import contextlib
import ctypes
import io
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

import onnxruntime

from surespan.backends.onnx.kernels import installed_targets
from surespan.errors import Problem

PROVIDER = "CUDAExecutionProvider"
NO_DRIVER = Problem(
    "no NVIDIA driver is installed", "Install one, or start the container with --gpus"
)
HIDDEN = Problem("CUDA_VISIBLE_DEVICES hides every GPU", "Unset it to use one")
GPU_EXTRA = "Install the [gpu] extra: pip install '.[gpu]' in surespan's folder"

# The major version of CUDA that ONNX Runtime was built for.
_BUILT_FOR = int((getattr(onnxruntime, "cuda_version", None) or "13").partition(".")[0])
_OLDEST_DRIVER = 525 if _BUILT_FOR == 12 else 580
_CAPABILITY_ATTRIBUTES = (75, 76)


class Card(NamedTuple):
    name: str
    memory: int
    capability: tuple[int, ...]

    @property
    def problem(self) -> Problem | None:
        targets = installed_targets()
        if not targets or any(target.runs_on(self.capability) for target in targets):
            return None
        built_for = ", ".join(map(dotted, sorted({target.capability for target in targets})))
        return Problem(
            f"the {self.name} has compute capability {dotted(self.capability)}, and ONNX Runtime "
            f"{onnxruntime.__version__} has kernels only for {built_for}",
            "Install a build of onnxruntime-gpu for this GPU, or choose another with "
            "CUDA_VISIBLE_DEVICES",
        )


class Gpus(NamedTuple):
    """The visible GPUs, the newest CUDA that their driver runs, and what keeps us from them."""

    cards: Sequence[Card] = ()
    driver_cuda: str | None = None
    problem: Problem | None = None


def find_gpus() -> Gpus:
    if PROVIDER not in onnxruntime.get_available_providers():
        cause = "this build of ONNX Runtime has no CUDA support"
        return Gpus(problem=Problem(cause, "Replace it with onnxruntime-gpu"))
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Gpus(problem=NO_DRIVER)
    count, version = ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    supported = f"{version.value // 1000}.{version.value % 1000 // 10}"
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status or not count.value:
        if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
            return Gpus((), supported, HIDDEN)
        cause = f"the NVIDIA driver finds no usable GPU (CUDA error {status})"
        return Gpus((), supported, Problem(cause, "Check nvidia-smi and CUDA_VISIBLE_DEVICES"))

    cards = [_card(driver, index) for index in range(count.value)]
    problem = None
    if version.value // 1000 < _BUILT_FOR:
        problem = Problem(
            f"the NVIDIA driver runs CUDA {supported}, and ONNX Runtime needs CUDA {_BUILT_FOR}",
            f"Upgrade the driver to {_OLDEST_DRIVER} or later",
        )
    return Gpus(cards, supported, problem)


def load_libraries() -> dict[str, bool]:
    """Load CUDA's libraries, and say of each whether it was found. Off Linux, none is checked."""
    # It prints advice of its own about a missing one.
    with contextlib.redirect_stdout(io.StringIO()):
        onnxruntime.preload_dlls()
    versioned = [f"lib{name}.so.{_BUILT_FOR}" for name in ("cudart", "cublas", "cublasLt")]
    names = [*versioned, "libcurand.so.10", "libcudnn.so.9"] if sys.platform == "linux" else []
    return {name: _loads(name) for name in names}


def library_problem() -> Problem | None:
    """A session opens without cuDNN, and would fail only on its first batch."""
    missing = [name for name, found in load_libraries().items() if not found]
    if not missing:
        return None
    what = "cuDNN" if missing == ["libcudnn.so.9"] else "CUDA"
    return Problem(f"{what} is not installed ({', '.join(missing)} cannot be loaded)", GPU_EXTRA)


def max_batch_tokens(memory: int) -> int:
    """About 1,000 padded pieces for each GiB, as a power of two from 2,048 to 16,384."""
    return 1 << min(max((memory >> 20).bit_length() - 1, 11), 14)


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def _card(driver: ctypes.CDLL, index: int) -> Card:
    handle, size, name = ctypes.c_int(), ctypes.c_size_t(), ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(handle), index)
    driver.cuDeviceTotalMem_v2(ctypes.byref(size), handle)
    driver.cuDeviceGetName(name, len(name), handle)
    capability = []
    for attribute in _CAPABILITY_ATTRIBUTES:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, handle)
        capability.append(value.value)
    return Card(name.value.decode(), size.value, tuple(capability))


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
