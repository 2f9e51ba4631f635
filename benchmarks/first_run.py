"""How long is it to a first entity, from nothing but pip's own cache?

    python benchmarks/first_run.py [COMMIT ...]

It installs this repository from its git URL and calls `surespan extract` twice. Then it times
`make serve` in a fresh clone of each commit. Each gets an empty environment and empty model caches.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from surespan.eval.bench.server import free_port, is_ready

ROOT = Path(__file__).parents[1]


def environment(folder: Path) -> dict[str, str]:
    caches = {"HF_HOME": str(folder / "hub"), "SURESPAN_CACHE": str(folder / "cache")}
    return os.environ | caches | {"BENTOML_HOME": str(folder / "bentoml")}


def seconds(folder: Path, *command: str | Path) -> str:
    started = time.monotonic()
    subprocess.run(command, cwd=folder, env=environment(folder), check=True, capture_output=True)
    return f"{time.monotonic() - started:.1f} s"


def size(folder: Path) -> str:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return f"{sum(path.stat().st_size for path in files) / 1e9:.2f} GB"


def from_git(folder: Path) -> None:
    seconds(folder, sys.executable, "-m", "venv", "env")
    print(
        "pip install:", seconds(folder, folder / "env/bin/pip", "install", f"git+{ROOT.as_uri()}")
    )
    for call in ("first", "second"):
        extract = (folder / "env/bin/surespan", "extract", "Maria Keller joined Siemens.")
        print(f"the {call} extract:", seconds(folder, *extract))
    print({name: size(folder / name) for name in ("env", "hub", "cache")}, flush=True)


def make_serve(folder: Path, commit: str) -> None:
    seconds(folder, "git", "clone", ROOT, "clone")
    seconds(folder, "git", "-C", "clone", "checkout", commit)
    port, started = free_port(), time.monotonic()
    command = ["make", "-C", folder / "clone", "serve", f"PORT={port}", f"PYTHON={sys.executable}"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    make = psutil.Popen(command, env=environment(folder), **quiet)
    while not is_ready(f"http://127.0.0.1:{port}"):
        if make.poll() is not None:
            sys.exit(f"make serve failed at {commit}")
        time.sleep(0.2)
    print(f"make serve at {commit}: {time.monotonic() - started:.0f} s, {size(folder)}", flush=True)
    children = make.children(recursive=True)
    for process in children:
        process.terminate()
    psutil.wait_procs([make, *children], timeout=30)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        from_git(Path(scratch))
    for revision in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            make_serve(Path(scratch), revision)
