"""The backend for a CPU."""

import contextlib
import threading
from pathlib import Path

from surespan.backends.base import Logits
from surespan.backends.onnx.cpus import inference_threads
from surespan.backends.onnx.session import CPU_PROVIDER, Inputs, OnnxBackend, open_session
from surespan.errors import InputError


class CpuBackend(OnnxBackend):
    """Runs on a CPU. A session's threads are fixed, so single-thread batches get a second one."""

    # More is no faster on a core, and a new request has to wait for the batches in progress.
    max_batch_tokens = 128

    def __init__(self, graph: Path, precision: str) -> None:
        self.parallel_batches = inference_threads()
        session = open_session(graph, [CPU_PROVIDER], threads=self.parallel_batches)
        super().__init__(session, precision)
        self._graph, self._opened = graph.absolute(), _identity(graph)
        self._single_thread_session = session if self.parallel_batches == 1 else None
        self._opening = threading.Lock()

    def warm_up(self) -> None:
        with self._opening:
            if self._single_thread_session is None:
                # The bundle may have been replaced or removed since its hashes were checked.
                self._single_thread_session = self._session
                with contextlib.suppress(OSError, InputError):
                    session = open_session(self._graph, [CPU_PROVIDER], threads=1)
                    if _identity(self._graph) == self._opened:
                        self._single_thread_session = session

    def _run(self, inputs: Inputs, single_thread: bool) -> Logits:
        session = self._session
        if single_thread:
            self.warm_up()
            session = self._single_thread_session
        logits: Logits = session.run(["logits"], inputs)[0]
        return logits


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
