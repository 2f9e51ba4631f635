"""A real server on loopback, for the length of a `with` block."""

import os
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from surespan.errors import InputError

_START_SECONDS = 120
_STOP_SECONDS = 20


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    ready_seconds: float
    log: Path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def local_server(
    command: Sequence[str], *, cwd: Path | None = None, environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Start `command` with --host and --port added, and wait until it is ready.

    Args:
        command: `surespan serve` or `bentoml serve`, with its arguments.
        cwd: The folder to start it in.
        environment: Variables to set beside this process's.

    Raises:
        InputError: If it exits or is not ready in time. The message has its log.
    """
    port = free_port()
    # Windows cannot delete the log while a killed worker still has it open.
    folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    with folder as scratch, Path(scratch, "log").open("w") as log:
        started = time.monotonic()
        process = psutil.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            cwd=cwd,
            env={**os.environ, **(environment or {})},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
        try:
            url = f"http://127.0.0.1:{port}"
            while not is_ready(url):
                if process.poll() is not None or time.monotonic() > started + _START_SECONDS:
                    said = Path(log.name).read_text(encoding="utf-8", errors="replace")
                    raise InputError(f"the server did not start:\n{said}")
                time.sleep(0.1)
            yield Server(url, process.pid, time.monotonic() - started, Path(log.name))
        finally:
            _stop(process)


def is_ready(url: str) -> bool:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), without_proxy.open(f"{url}/readyz", timeout=2):
        return True
    return False


def _stop(process: psutil.Popen) -> None:
    """Stop the workers too: on Windows `terminate` is a kill, which the server cannot pass on."""
    with suppress(psutil.NoSuchProcess):
        workers = process.children(recursive=True)
        process.terminate()
        with suppress(psutil.TimeoutExpired):
            process.wait(_STOP_SECONDS)
        for left in (*workers, process):
            with suppress(psutil.NoSuchProcess):
                left.kill()
    process.wait()
