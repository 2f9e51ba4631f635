"""The process behind a Contender."""

import os
import sys
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Backend, Logits
from surespan.backends.onnx.session import OnnxBackend
from surespan.eval.bench.contender import Setting, Task, Timing
from surespan.eval.bench.machine import peak_bytes
from surespan.extractor import Extractor
from surespan.spans import Entity


class _Stopwatch:
    """A backend that adds up the time during which another is running any batch."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.provider, self.precision = backend.provider, backend.precision
        self.max_batch_tokens, self.may_pad = backend.max_batch_tokens, backend.may_pad
        self.parallel_batches = backend.parallel_batches
        self.seconds = self._since = 0.0
        self._running = 0
        self._lock = threading.Lock()

    def forward(
        self, pieces: NDArray[np.int64], mask: NDArray[np.int64], single_thread: bool = False
    ) -> Logits:
        self._count(+1)
        logits = self._backend.forward(pieces, mask, single_thread)
        self._count(-1)
        return logits

    def _count(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            self.seconds += now - self._since if self._running else 0
            self._running, self._since = self._running + change, now


def _open(
    setting: Setting,
) -> tuple[Callable[[Sequence[str], int], list[list[Entity]]], _Stopwatch | None]:
    if setting.library != "surespan":
        from surespan.eval.bench.peers import open_peer

        return open_peer(setting), None
    extractor = Extractor.load(setting.model, setting.device, setting.precision)
    assert isinstance(extractor.backend, OnnxBackend)
    extractor.backend.warm_up()
    extractor.backend = stopwatch = _Stopwatch(extractor.backend)
    return lambda texts, _: extractor.extract(texts, threshold=0), stopwatch


def main() -> None:
    # Libraries print, and only answers may reach the parent.
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    extract, stopwatch = _open(Setting.model_validate_json(sys.argv[1]))
    for line in sys.stdin.buffer:
        task, seconds, entities = Task.model_validate_json(line), [], []
        if stopwatch:
            stopwatch.seconds = 0
        for texts in task.calls:
            started = time.perf_counter()
            entities += extract(texts, task.batch_size)
            seconds.append(time.perf_counter() - started)
        timing = Timing(
            seconds=seconds,
            entities=entities,
            runtime_seconds=stopwatch.seconds if stopwatch else None,
            peak_bytes=peak_bytes(os.getpid()),
        )
        print(timing.model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    main()
