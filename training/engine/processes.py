"""Working as one of the processes that `torchrun` or `accelerate launch` starts."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar, cast

from torch import distributed

T = TypeVar("T")


def join_on_cpu(timeout: timedelta) -> None:
    """Join the other processes. Trainer would too, but on CPUs it ignores the timeout."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not _is_distributed():
        distributed.init_process_group("gloo", timeout=timeout)


def is_main() -> bool:
    """Tell whether this is the only process, or the first of several."""
    return not _is_distributed() or distributed.get_rank() == 0


def from_main(work: Callable[[], T]) -> T:
    """Run `work` in the main process alone, and give every process its result."""
    results: list[Any] = [None]
    if is_main():
        results[0] = work()
    if _is_distributed():
        distributed.broadcast_object_list(results)
    return cast(T, results[0])


def wait_for_all() -> None:
    """Return once every process has made this call."""
    if _is_distributed():
        distributed.barrier()


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()
