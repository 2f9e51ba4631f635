"""Ending the server with one message if its model is unusable.

Left alone, BentoML's supervisor restarts a worker that fails, without end.
"""

import atexit
import os
import signal
import sys
import tempfile
from pathlib import Path

from surespan.backends.onnx.cpus import inference_threads
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.serving.settings import ModelChoice

# The supervisor's process id, and the file in which a worker leaves its reason.
_SUPERVISOR = "_SURESPAN_SUPERVISOR"


def watch_workers() -> None:
    """In the supervisor, before any worker starts."""
    descriptor, name = tempfile.mkstemp(prefix="surespan-")
    os.close(descriptor)
    os.environ[_SUPERVISOR] = f"{os.getpid()}:{name}"

    @atexit.register
    def report() -> None:
        path = Path(name)
        reason = path.read_text(encoding="utf-8") if path.exists() else ""
        path.unlink(missing_ok=True)
        if reason:
            print(f"error: {reason}", file=sys.stderr, flush=True)
            os._exit(2)


def load_in_worker(choice: ModelChoice, *, index: int, workers: int) -> Extractor:
    """`index` counts from 0, and is the worker's GPU."""
    try:
        # If CUDA does not load after all, the workers must share the cores.
        os.environ["SURESPAN_THREADS"] = str(max(1, inference_threads() // workers))
        return Extractor.load(choice.model, choice.device, choice.precision, gpu=index)
    except InputError as error:
        if _SUPERVISOR not in os.environ:
            raise
        pid, _, name = os.environ[_SUPERVISOR].partition(":")
        Path(name).write_text(str(error), encoding="utf-8", errors="replace")
        os.kill(int(pid), signal.SIGTERM)
        os._exit(2)
