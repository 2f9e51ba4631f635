"""Setting up the server's processes, and ending them with one message if the model is unusable.

Left alone, BentoML's supervisor restarts a worker that fails, without end.
"""

import atexit
import os
import secrets
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cache, partial
from pathlib import Path
from typing import NoReturn

import psutil

from surespan.artifacts.locate import locate
from surespan.backends.onnx.cpus import inference_threads
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import lock_of, remove_abandoned, remove_with_lock
from surespan.rules import Rules
from surespan.serving.bentoml_compat import METRICS_FOLDER, do_not_track
from surespan.serving.models import ServedModels
from surespan.serving.settings import Limits, ModelChoice
from surespan.serving.sources import Copies, Source, as_setting, read_sources
from surespan.serving.watching import Watcher

# The supervisor's process id, and its folder for copies of the models and a failed worker's reason.
_SUPERVISOR = "_SURESPAN_SUPERVISOR"
# The models as it found them, since a name can mean another once its folder is gone.
_SOURCES = "_SURESPAN_SOURCES"
_PREFIX, _REASON = "surespan-models-", "reason"
# Besides its requests, a worker has connections that are idle or being refused.
_FILES_FOR_A_REQUEST = 8
_SECONDS_TO_END = 10
_SECONDS_BETWEEN_LOOKS = 0.5


def prepare_bentoml() -> None:
    """Turn off usage reports and choose a metrics folder, before BentoML starts anything."""
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    do_not_track.cache_clear()
    # Servers with one BENTOML_HOME would share this folder, and each empties it as it starts.
    folder = Path(tempfile.gettempdir(), f"surespan-metrics-{secrets.token_hex(8)}")
    METRICS_FOLDER.set(str(folder))


def supervise(sources: Callable[[], list[Source]]) -> None:
    """Copy the models for the workers, and exit with the reason that a failed one leaves."""
    scratch = Path(tempfile.gettempdir())
    remove_abandoned(scratch.glob(f"{_PREFIX}{'?' * 16}"))
    folder = scratch / f"{_PREFIX}{secrets.token_hex(8)}"
    (held := lock_of(folder)).acquire()
    folder.mkdir(mode=0o700)
    os.environ[_SUPERVISOR] = f"{os.getpid()}:{folder}"

    @atexit.register
    def report() -> None:
        path = folder / _REASON
        reason = path.read_text(encoding="utf-8") if path.exists() else ""
        shutil.rmtree(METRICS_FOLDER.get(), ignore_errors=True)
        held.release()
        remove_with_lock(folder)
        if reason:
            print(f"error: {reason}", file=sys.stderr, flush=True)
            os._exit(2)

    # A worker meets the same error, and reports it.
    with suppress(InputError):
        found = sources()
        os.environ[_SOURCES] = as_setting(found)
        for source in found:
            with Copies(folder).replacing(source, locate(source.model)):
                pass


def start_worker(
    sources: Callable[[], list[Source]],
    choice: ModelChoice,
    limits: Limits,
    *,
    index: int,
    workers: int,
) -> tuple[ServedModels, Watcher | None]:
    """Check, load and warm the models in a worker. `index` numbers the workers from 0."""
    _allow_open_files(_FILES_FOR_A_REQUEST * limits.max_open_requests)
    supervisor, _, folder = os.environ.get(_SUPERVISOR, "").partition(":")
    copies = Copies(Path(folder)) if folder else None
    if folder:
        threading.Thread(target=_end_with, args=(int(supervisor), folder), daemon=True).start()
    try:
        found = read_sources([os.environ[_SOURCES]]) if _SOURCES in os.environ else sources()
        # If CUDA does not load after all, the workers must share the cores.
        os.environ["SURESPAN_THREADS"] = str(max(1, inference_threads() // workers))
        load = partial(
            Extractor.load,
            device=choice.device,
            precision=choice.precision,
            gpu=index // choice.workers_per_gpu,
            rules=Rules.read(choice.rules) if choice.rules else None,
        )
        models = ServedModels(limits, worker=index, on_lost=_end_worker)
        for source in found:
            with copies.reading(source) if copies else nullcontext(source.model) as model:
                extractor = load(model)
            models.serve(source.name, extractor)
        return models, Watcher(found, models, load, copies) if choice.watch else None
    except Exception as error:
        if not folder:
            raise
        reason = str(error) if isinstance(error, InputError | OSError) else traceback.format_exc()
        _stop_server(int(supervisor), Path(folder), reason)


def _stop_server(supervisor: int, folder: Path, reason: str) -> NoReturn:
    (folder / _REASON).write_text(reason, encoding="utf-8", errors="replace")
    if sys.platform == "win32":
        # There the signal ends the supervisor at once, before it can report the reason.
        print(f"error: {reason}", file=sys.stderr, flush=True)
    os.kill(supervisor, signal.SIGTERM)
    os._exit(2)


def _end_with(supervisor: int, folder: str) -> None:
    """A worker that outlived a killed supervisor would keep the port."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(supervisor)
        while True:
            # A look opens a file, which fails while connections hold every descriptor.
            with suppress(OSError):
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    break
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    remove_with_lock(Path(folder))
    _end_worker()


@cache
def _end_worker() -> None:
    """Answer the open requests and exit, so that any supervisor starts another worker."""
    signal.raise_signal(signal.SIGTERM)
    # CUDA can hang while it cleans up a lost context.
    timer = threading.Timer(_SECONDS_TO_END, os._exit, [1])
    timer.daemon = True
    timer.start()


def _allow_open_files(wanted: int) -> None:
    """The usual soft limit of 1,024 would shut out `/livez` before any request got a 429."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
