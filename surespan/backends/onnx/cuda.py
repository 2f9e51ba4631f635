"""The provider for NVIDIA's GPUs. The driver is asked without creating a context on any."""

import contextlib
import ctypes
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import onnxruntime

from surespan.backends.onnx.cuda_errors import GPU_EXTRA, explain_error, is_out_of_memory
from surespan.backends.onnx.cuda_kernels import installed_targets
from surespan.backends.onnx.provider import Gpu, GpuProvider, Survey
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.errors import BackendError, GpuError, Problem

PROVIDER = "CUDAExecutionProvider"
NO_CUDA_BUILD = Problem(
    "this build of ONNX Runtime has no CUDA support", "Replace it with onnxruntime-gpu"
)
NO_DRIVER = Problem(
    "no NVIDIA driver is installed", "Install one, or start the container with --gpus"
)
HIDDEN = Problem("CUDA_VISIBLE_DEVICES hides every GPU", "Unset it to use one")

# The major version of CUDA that ONNX Runtime was built for.
_BUILT_FOR = int((getattr(onnxruntime, "cuda_version", None) or "13").partition(".")[0])
_OLDEST_DRIVER = 525 if _BUILT_FOR == 12 else 580
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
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
        capabilities = sorted({target.capability for target in targets})
        built_for = ", ".join(map(dotted, capabilities))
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
    """Ask the NVIDIA driver for its version and its GPUs."""
    if PROVIDER not in onnxruntime.get_available_providers():
        return Gpus(problem=NO_CUDA_BUILD)
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return Gpus(problem=NO_DRIVER)
    count = ctypes.c_int()
    version = ctypes.c_int()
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
    if sys.platform != "linux":
        return {}
    versioned = [f"lib{name}.so.{_BUILT_FOR}" for name in ("cudart", "cublas", "cublasLt")]
    return {name: _loads(name) for name in (*versioned, "libcurand.so.10", "libcudnn.so.9")}


def library_problem() -> Problem | None:
    """Name any missing library. A session opens without cuDNN, and fails on its first batch."""
    missing = [name for name, found in load_libraries().items() if not found]
    if not missing:
        return None
    what = "cuDNN" if missing == ["libcudnn.so.9"] else "CUDA"
    return Problem(f"{what} is not installed ({', '.join(missing)} cannot be loaded)", GPU_EXTRA)


def survey() -> Survey:
    """Examine the driver and its GPUs, and CUDA's libraries if there is a GPU to use them."""
    cards, driver_cuda, driver_problem = find_gpus()
    problems = []
    if driver_problem:
        problems.append(driver_problem)
    if not cards:
        return Survey(driver_cuda=driver_cuda, problems=problems)
    if missing := library_problem():
        problems.append(missing)
    gpus = [Gpu(card.name, card.memory, dotted(card.capability), card.problem) for card in cards]
    return Survey(
        gpus=gpus,
        driver=f"runs up to CUDA {driver_cuda}",
        driver_cuda=driver_cuda,
        libraries=load_libraries(),
        problems=problems,
    )


def open_on_gpu(graph: Path, gpu: int) -> onnxruntime.InferenceSession:
    """Load a graph on the GPU of this number, or raise GpuError."""
    # TF32 keeps ten bits of each fp32 mantissa, too few for the fp32 gate.
    options = {"device_id": str(gpu), "use_tf32": "0"}
    try:
        # It prints its errors as well, and stdout is kept for results.
        with contextlib.redirect_stdout(io.StringIO()):
            session = open_session(graph, [(PROVIDER, options), CPU_PROVIDER])
    except BackendError as error:
        raise explain_error(error.__cause__ or error) from error
    # ONNX Runtime falls back to the CPU without an error; only the session knows.
    if session.get_providers()[0] != PROVIDER:
        raise GpuError(Problem("ONNX Runtime could not load its CUDA provider", GPU_EXTRA))
    return session


CUDA = GpuProvider(
    device="cuda",
    name=PROVIDER,
    # It has no kernels for the int8 graph.
    precisions=("fp16", "fp32"),
    max_batch_tokens=16_384,
    max_padding_share=0.6,
    is_automatic=True,
    survey=survey,
    open_session=open_on_gpu,
    is_out_of_memory=is_out_of_memory,
    explain_error=explain_error,
    expected_problems=(NO_CUDA_BUILD, NO_DRIVER, HIDDEN),
)


def dotted(version: Sequence[int]) -> str:
    return ".".join(map(str, version))


def _card(driver: ctypes.CDLL, index: int) -> Card:
    handle = ctypes.c_int()
    size = ctypes.c_size_t()
    name = ctypes.create_string_buffer(256)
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
