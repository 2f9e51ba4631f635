"""A library under test, in a process of its own, so that its memory and threads are its own."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from surespan.artifacts.builtin import merged_checkpoint
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Device, Hidden, Ids, Output, Stage
from surespan.confidence.efforts import Effort
from surespan.errors import InputError
from surespan.eval.bench.machine import peak_bytes
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.spans import Entity

logger = logging.getLogger(__name__)

BASELINE = "transformers, defaults"

# Texts, a batch size and any number of threads for PyTorch, to entities.
Extract = Callable[[Sequence[str], int, int | None], list[list[Entity]]]


class Setting(BaseModel):
    library: Literal["surespan", "transformers", "optimum", "openvino"]
    model: str
    device: Device
    precision: str = "fp32"
    effort: Effort = "balanced"
    # What OpenVINO takes the ranges of its activations from.
    texts: list[str] = []


class Task(BaseModel):
    """The calls to time, each a list of texts. Only peers use the other settings."""

    calls: list[list[str]]
    batch_size: int
    threads: int | None


class Timing(BaseModel):
    seconds: list[float]
    # Of all the calls together, over all threads.
    cpu_seconds: float
    entities: list[list[Entity]]
    # Of all the calls together, in ONNX Runtime. Only ours measure it.
    runtime_seconds: float | None
    peak_bytes: int


@dataclass
class Contender:
    """A process that runs `main` below, which reads a Setting and then answers each Task."""

    name: str
    setting: Setting
    batch_size: int = 1
    python: str = sys.executable
    threads: int | None = None

    def __enter__(self) -> "Contender":
        self._unsent = self.setting.model_dump_json() + "\n"
        self._process = subprocess.Popen(
            [self.python, "-P", "-m", "surespan.eval.bench.contender"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def stop(self) -> None:
        """End the process from another thread, so that a call of `time` fails."""
        self._process.kill()

    def time(self, calls: Sequence[Sequence[str]]) -> Timing:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        task = Task(calls=list(map(list, calls)), batch_size=self.batch_size, threads=self.threads)
        request = self._unsent + task.model_dump_json()
        self._unsent = ""
        try:
            print(request, file=stdin, flush=True)
            line = stdout.readline()
        except BrokenPipeError:
            line = ""
        if not line:
            raise InputError(
                f"{self.name} could not run {self.setting.model} under {self.python}; its own "
                "message is above. Correct that, or leave the peers out with --no-peers."
            )
        return Timing.model_validate_json(line)


def peers_of(
    ours: Contender,
    manifest: Manifest,
    run: str | None,
    optimum_python: PathName | None,
    texts: Sequence[str],
) -> list[Contender]:
    """List the peers. A batch size above 1 marks those whose best size is to be found."""
    folder = str(_peer_weights(manifest, run).resolve())
    device = ours.setting.device
    if device == "webgpu":
        from surespan.backends.pytorch import choose_device  # It needs the [train] extra.

        device = choose_device("auto")
        logger.warning("The peers have no WebGPU, and run on %s.", device)
    changes = {"library": "transformers", "model": folder, "device": device}
    theirs = ours.setting.model_copy(update=changes)
    peers = [Contender(BASELINE, theirs), Contender("transformers, batched", theirs, batch_size=8)]
    if device != "cpu":
        half = theirs.model_copy(update={"precision": "fp16"})
        peers.append(Contender("transformers fp16, batched", half, batch_size=8))
    elif find_spec("openvino") and find_spec("nncf"):
        quantised = theirs.model_copy(update={"library": "openvino", "texts": list(texts)})
        peers.append(Contender("OpenVINO int8, batched", quantised, batch_size=8))
    if optimum_python or find_spec("optimum"):
        optimum = ours.setting.model_copy(update={"library": "optimum", "device": device})
        python = str(optimum_python or sys.executable)
        peers.append(Contender("optimum, batched", optimum, batch_size=8, python=python))
    return peers


def _peer_weights(manifest: Manifest, run: str | None) -> Path:
    """Find the checkpoint for the peers. For a hub model with a student, that is the teacher."""
    if run:
        return locate(run).folder
    if merged := merged_checkpoint(manifest):
        return merged
    base = manifest.base_model
    if manifest.training or not base.revision:
        raise InputError(
            "the transformers pipeline needs the model that this bundle was exported from. Name "
            "it with --run, or leave the peers out with --no-peers."
        )
    return locate(f"{base.name}@{base.revision}").folder


class _Stopwatch:
    """Adds up the time during which any batch runs, on any thread."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._since = 0.0
        self._running = 0
        self._lock = threading.Lock()

    def watch(self, stage: Stage) -> None:
        """Count the time of every batch that this stage runs from now on."""
        forward = stage.forward

        def timed_forward(pieces: Ids, mask: Ids, hidden: Hidden | None, single: bool, /) -> Output:
            self._count(+1)
            output = forward(pieces, mask, hidden, single)
            self._count(-1)
            return output

        stage.forward = timed_forward  # type: ignore[method-assign]

    def _count(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            if self._running:
                self.seconds += now - self._since
            self._running += change
            self._since = now


def _open(setting: Setting) -> tuple[Extract, _Stopwatch | None]:
    if setting.library != "surespan":
        from surespan.eval.bench.peers import open_peer  # It needs the [train] extra.

        return open_peer(setting), None
    extractor = Extractor.load(
        setting.model, setting.device, setting.precision, effort=setting.effort
    )
    extractor.backend.warm_up()
    stopwatch = _Stopwatch()
    for stage in extractor.backend.stages:
        stopwatch.watch(stage)
    return lambda texts, *_: extractor.extract(texts, threshold=0), stopwatch


def _time_task(task: Task, extract: Extract, stopwatch: _Stopwatch | None) -> Timing:
    if stopwatch:
        stopwatch.seconds = 0
    seconds = []
    entities = []
    cpu_started = time.process_time()
    for texts in task.calls:
        started = time.perf_counter()
        entities += extract(texts, task.batch_size, task.threads)
        seconds.append(time.perf_counter() - started)
    return Timing(
        seconds=seconds,
        cpu_seconds=time.process_time() - cpu_started,
        entities=entities,
        runtime_seconds=stopwatch.seconds if stopwatch else None,
        peak_bytes=peak_bytes(os.getpid()),
    )


def main() -> None:
    # Libraries print, and only answers may reach the parent.
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    extract, stopwatch = _open(Setting.model_validate_json(sys.stdin.buffer.readline()))
    for line in sys.stdin.buffer:
        timing = _time_task(Task.model_validate_json(line), extract, stopwatch)
        print(timing.model_dump_json(), file=answers, flush=True)


if __name__ == "__main__":
    main()
