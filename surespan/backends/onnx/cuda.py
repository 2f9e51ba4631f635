"""What the NVIDIA driver says, asked without creating a context on any GPU."""

import ctypes
import sys
from collections.abc import Sequence
from typing import NamedTuple

import onnxruntime

PROVIDER = "CUDAExecutionProvider"
NO_DRIVER = "no NVIDIA driver is installed"


class Gpus(NamedTuple):
    """The memory of each visible GPU in bytes, or what stands between us and one."""

    memory: list[int]
    problem: str | None = None
    names: Sequence[str] = ()


def find_gpus() -> Gpus:
    if PROVIDER not in onnxruntime.get_available_providers():
        problem = "this build of ONNX Runtime has no CUDA support. Replace it with onnxruntime-gpu"
        return Gpus([], problem)
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Gpus([], f"{NO_DRIVER}. Install one, or start the container with --gpus")
    count = ctypes.c_int()
    if status := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return Gpus(
            [],
            f"the NVIDIA driver finds no usable GPU (CUDA error {status}). Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES",
        )
    memory, names = [], []
    for index in range(count.value):
        handle, size = ctypes.c_int(), ctypes.c_size_t()
        driver.cuDeviceGet(ctypes.byref(handle), index)
        driver.cuDeviceTotalMem_v2(ctypes.byref(size), handle)
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), handle)
        memory.append(size.value)
        names.append(name.value.decode())
    return Gpus(memory, names=names)


def max_batch_tokens(memory: int) -> int:
    """About 1,000 padded pieces for each GiB, as a power of two from 2,048 to 16,384."""
    return 1 << min(max((memory >> 20).bit_length() - 1, 11), 14)
