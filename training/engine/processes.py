"""Working as one of the processes that `torchrun` or `accelerate launch` starts."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar, cast

from torch import distributed

T = TypeVar("T")


def join_on_cpu(wait: timedelta) -> None:
    """Join the other processes. Trainer would too, but on CPUs it ignores the timeout."""
    if int(os.environ.get("WORLD_SIZE", "1")) > 1 and not _is_one_of_many():
        distributed.init_process_group("gloo", timeout=wait)


def is_main() -> bool:
    return not _is_one_of_many() or distributed.get_rank() == 0


def from_main(work: Callable[[], T]) -> T:
    """Run `work` in the main process alone, and give every process its result."""
    results: list[Any] = [work() if is_main() else None]
    if _is_one_of_many():
        distributed.broadcast_object_list(results)
    return cast(T, results[0])


def wait_for_all() -> None:
    if _is_one_of_many():
        distributed.barrier()


def _is_one_of_many() -> bool:
    return distributed.is_available() and distributed.is_initialized()
