"""A real server on loopback, for the length of a `with` block."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import asdict

import httpx
import pytest


@contextmanager
def serving(command, *, cwd, **environment):
    """Start `command` with --host and --port added, and yield a client once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.NamedTemporaryFile("r") as log, open(log.name, "w") as sink:  # noqa: PTH123
        process = subprocess.Popen(
            [*map(str, command), "--host", "127.0.0.1", "--port", str(port)],
            cwd=cwd,
            env={**os.environ, **{name: str(value) for name, value in environment.items()}},
            stdout=sink,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                _wait_until_ready(client, process, log)
                client.read_log = log.read
                yield client
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _wait_until_ready(client, process, log):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if client.get("/readyz", timeout=2).status_code == 200:
                return
        time.sleep(0.2)
    pytest.fail(f"the server did not become ready:\n{log.read()}")


def assert_answers_as(client, extractor, texts):
    expected = [[asdict(entity) for entity in found] for found in extractor.extract(texts)]
    assert any(expected)
    reply = client.post("/extract", json={"texts": texts}).json()
    assert reply["model"] == extractor.model_id
    for result, entities in zip(reply["results"], expected, strict=True):
        assert result["entities"] == [pytest.approx(entity, abs=1e-4) for entity in entities]
