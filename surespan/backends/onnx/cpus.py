"""How many CPUs this process may really use. In a container, the machine's count is too high."""

import ctypes
import os
import sys

import loky
import psutil

from surespan.errors import InputError


def inference_threads() -> int:
    """Return SURESPAN_THREADS, or else the least of physical cores, affinity and cgroup quota."""
    if asked := os.environ.get("SURESPAN_THREADS"):
        if not asked.isdecimal() or not 1 <= int(asked) <= 1024:
            raise InputError(f"SURESPAN_THREADS is {asked!r}. Give a whole number from 1 to 1024.")
        return int(asked)
    # loky can count physical cores too, but starts a program to do so.
    usable: int = loky.cpu_count()
    return min(usable, psutil.cpu_count(logical=False) or usable)


def return_freed_memory() -> None:
    """glibc would keep what loading has freed, which is as much again as the weights."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
