"""The provider for any maker's GPU, through Vulkan, Metal or Direct3D 12."""

import logging
import os
import re
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import onnxruntime
from packaging.version import Version

from surespan.backends.onnx import vulkan
from surespan.backends.onnx.provider import Gpu, GpuProvider, Survey
from surespan.backends.onnx.session import open_session
from surespan.errors import BackendError, DeviceLostError, GpuError, Problem, first_line

logger = logging.getLogger(__name__)

PROVIDER = "WebGpuExecutionProvider"
# ONNX Runtime's own variable.
ALLOW_SOFTWARE = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"
# Operators whose time would show if they ran on the CPU.
HEAVY = re.compile(r"MatMul|Gemm|Conv|Attention|Softmax|Norm|Gelu")

_INSTALL_A_DRIVER = (
    "Install your GPU's Vulkan driver: mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own with "
    "libegl1. A container also needs --device /dev/dri, or for NVIDIA --gpus all and "
    "-e NVIDIA_DRIVER_CAPABILITIES=all"
)
_OUT_OF_MEMORY = re.compile(
    # After a failed allocation, the error is about the first use of the buffer.
    r"(?i)out.?of.?(device.)?memory|\[Invalid Buffer|max buffer size|maxStorageBuffer"
)
_LOST = re.compile(r"(?i)device\W*(is )?lost|DEVICE_LOST|DXGI_ERROR_DEVICE")
_HALF_PRECISION_PROBE = """
<ir_version: 10, opset_import: ["": 18]>
probe (float16[4] x) => (float16[4] y) { y = Mul(x, x) }
"""

# Before 1.31, sessions share one queue of commands with no lock.
_LOCK: AbstractContextManager[object] = nullcontext()
if Version(onnxruntime.__version__) < Version("1.31"):
    _LOCK = threading.Lock()
_REGISTERING = threading.Lock()


def survey() -> Survey:
    """Find the one adapter that this process will use, and run a tiny graph on it."""
    try:
        with _REGISTERING:
            adapter, has_fp16 = _working_adapter()
    except GpuError as error:
        return Survey(problems=[error.problem])
    gpu = Gpu(
        adapter.name,
        adapter.memory,
        lacks=() if has_fp16 else ("fp16",),
        is_software=adapter.is_software,
    )
    return Survey(gpus=[gpu], driver=adapter.driver)


@cache
def _working_adapter() -> tuple[vulkan.Adapter, bool]:
    """Register the provider, and return its adapter and whether that has fp16. Raises GpuError."""
    if not (find_spec("onnxruntime_ep_webgpu") and find_spec("onnx_ir")):
        remedy = "Install the [webgpu] extra: pip install '.[webgpu]' in surespan's folder"
        raise GpuError(Problem("ONNX Runtime's WebGPU provider is not installed", remedy))
    if sys.platform == "linux":
        adapter = _vulkan_adapter()
        _register()
    else:
        _register()
        adapter = _listed_adapter()
    if adapter.is_software:
        logger.warning("WebGPU runs on %s, a software driver, which is slow.", adapter.name)
    return adapter, _has_fp16()


def _vulkan_adapter() -> vulkan.Adapter:
    """Left alone, the provider would take a software driver for a card that has no other."""
    try:
        adapter = vulkan.find_adapter()
    except OSError:
        cause = f"Vulkan is not installed ({vulkan.LOADER} cannot be loaded)"
        raise GpuError(Problem(cause, "Install libvulkan1, and your GPU's Vulkan driver")) from None
    if adapter is None:
        raise GpuError(Problem("no Vulkan driver finds a GPU", _INSTALL_A_DRIVER))
    if adapter.is_software and os.environ.get(ALLOW_SOFTWARE) != "1":
        raise GpuError(
            Problem(
                f"the only Vulkan device is {adapter.name}, which computes slowly on the CPU",
                f"{_INSTALL_A_DRIVER}. To use it for a test, set {ALLOW_SOFTWARE}=1",
            )
        )
    return adapter


def _listed_adapter() -> vulkan.Adapter:
    """Describe the GPU as ONNX Runtime lists it on Windows and macOS, which is without a driver."""
    hardware = _device().device
    name = hardware.metadata.get("Description", f"{hardware.vendor} GPU")
    is_software = hardware.type == onnxruntime.OrtHardwareDeviceType.CPU
    return vulkan.Adapter(name, driver="", memory=0, is_software=is_software)


def _register() -> None:
    import onnxruntime_ep_webgpu  # It needs the [webgpu] extra.

    if _devices():
        return
    library = onnxruntime_ep_webgpu.get_library_path()
    try:
        onnxruntime.register_execution_provider_library(PROVIDER, library)
        if sys.platform == "linux" and not _devices():
            # Vulkan has a GPU that ONNX Runtime does not see in /sys, as in some containers. The
            # variable only makes it offer the provider; the adapter is still the best there is.
            onnxruntime.unregister_execution_provider_library(PROVIDER)
            with patch.dict(os.environ, {ALLOW_SOFTWARE: "1"}):
                onnxruntime.register_execution_provider_library(PROVIDER, library)
    except Exception as error:  # ONNX Runtime's errors derive from Exception alone.
        cause = f"ONNX Runtime {onnxruntime.__version__} cannot load its WebGPU provider"
        remedy = "Upgrade ONNX Runtime and onnxruntime-ep-webgpu"
        raise GpuError(Problem(f"{cause} ({_gist(error)})", remedy)) from error
    if not _devices():
        onnxruntime.unregister_execution_provider_library(PROVIDER)
        raise GpuError(Problem("WebGPU finds no GPU", "Install or update your GPU's driver"))


def _devices() -> list[onnxruntime.OrtEpDevice]:
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def _device() -> onnxruntime.OrtEpDevice:
    """Any of them opens the same adapter. On Windows, this is the one that describes it."""
    return min(_devices(), key=_rank_for_speed)


def _rank_for_speed(device: onnxruntime.OrtEpDevice) -> int:
    return int(device.device.metadata.get("DxgiHighPerformanceIndex", 0))


def _has_fp16() -> bool:
    import onnx_ir as ir  # It needs the [webgpu] extra.

    with tempfile.TemporaryDirectory() as scratch:
        probe = Path(scratch, "probe.onnx")
        ir.save(ir.from_onnx_text(_HALF_PRECISION_PROBE), probe)
        session = _open(probe)
    try:
        with _LOCK:
            session.run(None, {"x": np.ones(4, np.float16)})
    except Exception:  # noqa: BLE001 (a fault that is not fp16's shows in the first real batch)
        return False
    return True


def open_on_gpu(graph: Path, gpu: int) -> onnxruntime.InferenceSession:
    """Load a bundle's graph on the adapter that `survey` found, or raise GpuError."""
    from surespan.backends.onnx.webgpu_graph import write_for_webgpu  # It needs the extra.

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        rewritten = Path(scratch, graph.name)
        try:
            on_cpu = write_for_webgpu(graph, rewritten)
        except OSError as error:
            cause = f"the graph cannot be rewritten for WebGPU ({error})"
            raise GpuError(Problem(cause, "Make room in TMPDIR for a copy of it")) from error
        session = _open(rewritten, on_cpu)
    if heavy := sorted(filter(HEAVY.search, operators_on_cpu(session))):
        logger.warning("WebGPU leaves %s on the CPU, which is slower.", ", ".join(heavy))
    return session


def _open(graph: Path, on_cpu: Sequence[str] = ()) -> onnxruntime.InferenceSession:
    settings = {
        "powerPreference": "high-performance",
        "forceCpuNodeNames": "\n".join(on_cpu),
    }
    try:
        with _LOCK:
            session = open_session(graph, [], plugin=(_device(), settings))
    except BackendError as error:
        raise explain_error(error.__cause__ or error) from error
    if session.get_providers()[0] != PROVIDER:
        cause = "ONNX Runtime did not use its WebGPU provider"
        raise GpuError(Problem(cause, "Upgrade ONNX Runtime and onnxruntime-ep-webgpu"))
    return session


def operators_on_cpu(session: onnxruntime.InferenceSession) -> Counter[str]:
    """Count, by operator, the nodes of a session that WebGPU does not run."""
    operators: Counter[str] = Counter()
    for part in session.get_provider_graph_assignment_info():
        if part.ep_name != PROVIDER:
            operators.update(node.op_type for node in part.get_nodes())
    return operators


def is_out_of_memory(error: BaseException) -> bool:
    return _OUT_OF_MEMORY.search(str(error)) is not None and not _LOST.search(str(error))


def explain_error(error: BaseException) -> GpuError:
    """Turn an error of ONNX Runtime into one with its cause and a remedy."""
    cause = _gist(error)
    if _LOST.search(str(error)):
        remedy = "Start the process again, and look for a GPU reset in the system's log"
        return DeviceLostError(Problem(f"the GPU was lost ({cause})", remedy))
    if is_out_of_memory(error):
        return GpuError(Problem("the GPU is out of memory", "Close other programs that use it"))
    if "WebGPU adapter" in str(error):
        remedy = "Update the GPU's driver"
        return GpuError(Problem(f"WebGPU can use none of the adapters here ({cause})", remedy))
    remedy = "`surespan doctor --device webgpu` checks this machine"
    return GpuError(Problem(f"WebGPU failed ({cause})", remedy))


def _gist(error: BaseException) -> str:
    """Drop the C++ names that stand before a message."""
    line = first_line(error)
    return re.split(r"Status Message: |was false\. ", line)[-1].rstrip(". ")


WEBGPU = GpuProvider(
    device="webgpu",
    name=PROVIDER,
    # It sums fp16 products in fp16, whatever enableMatmulFp32Accumulation says. That is coarser
    # than what a bundle's gate has checked, so fp16 runs only on request. It has no int8 kernels.
    precisions=("fp32", "fp16"),
    # Attention is unfused, so its scores take up to 25 kB for each piece.
    max_batch_tokens=8_192,
    max_padding_share=0.6,
    # No measurement shows yet that it beats int8 on the CPU beside it.
    is_automatic=False,
    survey=survey,
    open_session=open_on_gpu,
    is_out_of_memory=is_out_of_memory,
    explain_error=explain_error,
    lock=_LOCK,
)
