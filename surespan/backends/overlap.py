"""Keeping a GPU busy while Python cuts and decodes other texts."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from surespan.backends.backend import Backend

T = TypeVar("T")
R = TypeVar("R")

# One waits for the device while the other has Python's lock.
_AT_ONCE = 2


def overlapped(work: Callable[[T], R], items: Iterable[T], backend: Backend) -> Iterator[R]:
    """Yield `work` of each item, in order.

    Args:
        work: A function that runs `backend`, among other things.
        items: What it is called with.
        backend: On a GPU two calls run at once. On a CPU they take turns, as one has every core.
    """
    if not backend.is_gpu:
        yield from map(work, items)
        return
    running: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > _AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
