"""Setting up the server's processes, and ending them with one message if the model is unusable.

Left alone, BentoML's supervisor restarts a worker that fails, without end.
"""

import atexit
import gc
import os
import secrets
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NoReturn

import bentoml
import psutil

# The only private name of BentoML that we use. See `prepare_process`.
from bentoml._internal.utils.analytics.usage_stats import do_not_track

from surespan.artifacts.locate import locate
from surespan.backends.onnx.cpus import inference_threads
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.io.files import lock_of, remove_abandoned, remove_with_lock
from surespan.serving import metrics
from surespan.serving.bento import served_rules, served_sources
from surespan.serving.models import ServedModels
from surespan.serving.settings import Limits, ModelChoice
from surespan.serving.sources import PinnedModels, as_setting, read_sources
from surespan.serving.watching import Watcher

if sys.platform != "win32":
    import resource

# The variable that tells a worker its supervisor's process id and temporary folder.
_SUPERVISOR = "_SURESPAN_SUPERVISOR"
_FOLDER_PREFIX = "surespan-models-"
# In that folder: the models as the supervisor found them, since a name can mean another once its
# folder is gone, and why a worker could not start.
_SOURCES_FILE = "sources"
_REASON_FILE = "reason"
# Besides its requests, a worker has connections that are idle or being refused.
_FILES_FOR_A_REQUEST = 8
# With Python's own figure, the collector takes a tenth of the time of short requests.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000
_SECONDS_TO_END = 10
_SECONDS_BETWEEN_LOOKS = 0.5


def prepare_process() -> None:
    """Turn off usage reports and name the server's folder, before BentoML starts anything."""
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    # Plain `bentoml serve` has read and cached the variable before it imports the service.
    do_not_track.cache_clear()
    # For the workers. glibc would raise both as a model loads, and keep what an old one freed.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(2**21))
    # Not in `supervise`: the workers of a dependency get the environment from before that runs.
    if bentoml.server_context.worker_index is None:
        folder = Path(tempfile.gettempdir(), _FOLDER_PREFIX + secrets.token_hex(8))
        os.environ[_SUPERVISOR] = f"{os.getpid()}:{folder}"


def supervise(service: Any, choice: ModelChoice) -> None:
    """Pin the models for the workers, and exit with the reason that a failed one leaves.

    Args:
        service: The BentoML service, which knows its bento if it has one.
        choice: The models that the environment names.
    """
    _, folder = _supervisor()
    remove_abandoned(folder.parent.glob(_FOLDER_PREFIX + "?" * 16))
    lock = lock_of(folder)
    lock.acquire()
    folder.mkdir(mode=0o700)
    metrics.keep_in(folder / "metrics")

    @atexit.register
    def report() -> None:
        reason = ""
        if (folder / _REASON_FILE).exists():
            reason = (folder / _REASON_FILE).read_text(encoding="utf-8")
        lock.release()
        remove_with_lock(folder)
        if reason:
            print(f"error: {reason}", file=sys.stderr, flush=True)
            os._exit(2)

    # A worker meets the same error, and reports it.
    with suppress(InputError):
        sources = served_sources(service, choice)
        (folder / _SOURCES_FILE).write_text(as_setting(sources), encoding="utf-8")
        for source in sources:
            with PinnedModels(folder).replacing(source, locate(source.model)):
                pass


def start_worker(
    service: Any, choice: ModelChoice, limits: Limits, *, workers: int
) -> tuple[ServedModels, Watcher | None]:
    """Check, load and warm the models. Under a supervisor, a failure stops the whole server.

    Args:
        service: The BentoML service, which knows its bento if it has one.
        choice: The models, their device and their precision.
        limits: The limits of each model's queue.
        workers: How many workers share the machine.

    Returns:
        The models, and the thread that replaces them if `choice.watch` is set.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _allow_open_files(_FILES_FOR_A_REQUEST * limits.max_open_requests)
    supervisor, folder = _supervisor()
    # A service that is made inside another process, as in a test, has no supervisor.
    if not folder.is_dir():
        return _load_models(service, choice, limits, workers=workers, folder=None)
    threading.Thread(target=_end_with, args=(supervisor, folder), daemon=True).start()
    try:
        return _load_models(service, choice, limits, workers=workers, folder=folder)
    except (InputError, OSError) as error:
        _stop_server(supervisor, folder, str(error))
    except Exception:  # noqa: BLE001 (the supervisor prints it)
        _stop_server(supervisor, folder, traceback.format_exc())


def _supervisor() -> tuple[int, Path]:
    process_id, _, folder = os.environ[_SUPERVISOR].partition(":")
    return int(process_id), Path(folder)


def _load_models(
    service: Any, choice: ModelChoice, limits: Limits, *, workers: int, folder: Path | None
) -> tuple[ServedModels, Watcher | None]:
    if folder and (folder / _SOURCES_FILE).exists():
        sources = read_sources([(folder / _SOURCES_FILE).read_text(encoding="utf-8")])
    else:
        sources = served_sources(service, choice)
    # BentoML numbers its workers from 1.
    worker = ((bentoml.server_context.worker_index or 1) - 1) % workers
    # If the GPU does not load after all, the workers must share the cores.
    os.environ["SURESPAN_THREADS"] = str(max(1, inference_threads() // workers))
    load = partial(
        Extractor.load,
        device=choice.device,
        precision=choice.precision,
        effort=choice.effort,
        gpu=worker // choice.workers_per_gpu,
        rules=served_rules(service, choice),
    )
    pins = PinnedModels(folder) if folder else None
    models = ServedModels(limits, worker=worker, on_lost=_end_worker)
    for source in sources:
        if pins:
            with pins.reading(source) as location:
                extractor = load(location)
        else:
            extractor = load(source.model)
        models.serve(source.name, extractor)
    if not choice.watch:
        return models, None
    return models, Watcher(sources, models, load, pins)


def _stop_server(supervisor: int, folder: Path, reason: str) -> NoReturn:
    (folder / _REASON_FILE).write_text(reason, encoding="utf-8", errors="replace")
    if sys.platform == "win32":
        # There the signal ends the supervisor at once, before it can report the reason.
        print(f"error: {reason}", file=sys.stderr, flush=True)
    os.kill(supervisor, signal.SIGTERM)
    os._exit(2)


def _end_with(supervisor: int, folder: Path) -> None:
    """End this worker when its supervisor is killed, as it would otherwise keep the port."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(supervisor)
        while True:
            # A look opens a file, which fails while connections hold every descriptor.
            with suppress(OSError):
                if not process.is_running() or process.status() == psutil.STATUS_ZOMBIE:
                    break
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    remove_with_lock(folder)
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
    """Raise the usual limit of 1,024, which would shut out `/livez` before any 429 was sent."""
    if sys.platform == "win32":
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
