"""What a benchmark ran on."""

import platform
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from surespan.backends.base import Device
from surespan.backends.onnx.choice import gpu_names
from surespan.backends.onnx.cpus import inference_threads
from surespan.extras import library_versions

_VECTOR_UNITS = ("avx2", "avx512f", "avx512_vnni", "avx_vnni", "amx_int8", "asimddp", "i8mm")


def describe_machine(device: Device = "auto") -> dict[str, Any]:
    """Return the CPU with its vector units and threads, the device's GPUs, and the libraries."""
    described = ""
    with suppress(OSError):
        described = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", described)
    words = set(described.split())
    return {
        "cpu": name[1] if name else platform.processor() or platform.machine(),
        "vector_units": [unit for unit in _VECTOR_UNITS if unit in words],
        "threads": inference_threads(),
        "gpus": gpu_names(device),
        "libraries": library_versions(),
    }


def peak_bytes(pid: int) -> int:
    """The most that a process has held in main memory; off Linux and Windows, what it holds now."""
    with suppress(OSError):
        if peak := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return 1024 * int(peak[1])
    memory = psutil.Process(pid).memory_info()
    return int(getattr(memory, "peak_wset", memory.rss))
