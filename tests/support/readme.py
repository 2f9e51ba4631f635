"""The README's commands, and a clone to run them in."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from surespan.eval.bench.server import is_ready
from tests.support import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def commands(start):
    """The lines of the shell block that starts so, without their comments."""
    [block] = [block for block in blocks("sh") if block.startswith(start)]
    return [line.partition("  #")[0].strip() for line in block.replace("\\\n", "").splitlines()]


def fresh_clone(folder):
    """Without what git ignores, and with this environment in place of one to be installed."""
    patterns = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    ignored = shutil.ignore_patterns(".git", *patterns)
    shutil.copytree(ROOT, folder, symlinks=True, ignore=ignored, dirs_exist_ok=True)
    for adapter in ROOT.glob("surespan/artifacts/builtin/*/adapter.safetensors"):
        shutil.copyfile(adapter, folder / adapter.relative_to(ROOT))
    (folder / ".venv").mkdir()
    (folder / ".venv" / "bin").symlink_to(f"{sys.prefix}/bin")
    for name in (".installed", ".serves"):
        (folder / ".venv" / name).touch()
    return folder


@contextmanager
def until_ready(script, *, cwd, port):
    """Run shell commands, the last of which serves on `port`."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "SURESPAN"))}
    environment |= {"PORT": str(port), "SURESPAN_DEVICE": "cpu"}
    environment["SURESPAN_CACHE"] = os.environ["SURESPAN_CACHE"]
    with (log := cwd / "shell.log").open("w") as stream:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=cwd,
            env=environment,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 1800
        while not is_ready(f"http://127.0.0.1:{port}"):
            assert shell.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(shell.pid, signal.SIGTERM)
            shell.wait(60)
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
