"""The backend for a CPU."""

import contextlib
import threading
from pathlib import Path

from surespan.backends.base import Logits
from surespan.backends.onnx.cpus import inference_threads
from surespan.backends.onnx.session import CPU_PROVIDER, Inputs, OnnxBackend, open_session
from surespan.errors import InputError

# More is no faster on a core, and a request that arrives has to wait for the batches in progress.
_MAX_BATCH_TOKENS = 128


class CpuBackend(OnnxBackend):
    """A session's threads are fixed, so lanes share a second one, opened when first needed."""

    def __init__(self, graph: Path, precision: str) -> None:
        self.parallel_batches = inference_threads()
        session = open_session(graph, [CPU_PROVIDER], threads=self.parallel_batches)
        super().__init__(session, precision, _MAX_BATCH_TOKENS)
        self._graph, self._opened = graph.absolute(), _identity(graph)
        self._lane_session = session if self.parallel_batches == 1 else None
        self._opening = threading.Lock()

    def warm_up(self) -> None:
        with self._opening:
            if self._lane_session is None:
                # The bundle may have been replaced or removed since its hashes were checked.
                self._lane_session = self._session
                with contextlib.suppress(OSError, InputError):
                    session = open_session(self._graph, [CPU_PROVIDER], threads=1)
                    if _identity(self._graph) == self._opened:
                        self._lane_session = session

    def _run(self, inputs: Inputs, single_thread: bool) -> Logits:
        session = self._session
        if single_thread:
            self.warm_up()
            session = self._lane_session
        logits: Logits = session.run(["logits"], inputs)[0]
        return logits


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns
