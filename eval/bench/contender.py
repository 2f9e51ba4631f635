"""A library under test, in a process of its own, so that its memory and threads are its own."""

import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from surespan.backends.base import Device
from surespan.errors import InputError
from surespan.spans import Entity


class Setting(BaseModel):
    library: Literal["surespan", "transformers", "optimum"]
    model: str
    device: Device
    precision: str = "fp32"


class Task(BaseModel):
    """Each list of texts is one call. The batch size is for peers."""

    calls: list[list[str]]
    batch_size: int


class Timing(BaseModel):
    seconds: list[float]
    entities: list[list[Entity]]
    # Of all the calls together, in ONNX Runtime. Only ours measure it.
    runtime_seconds: float | None
    peak_bytes: int


@dataclass
class Contender:
    """The far end is worker.py, which reads a Task and writes a Timing, each on one line."""

    name: str
    setting: Setting
    batch_size: int = 1
    python: str = sys.executable

    def __enter__(self) -> "Contender":
        self._process = subprocess.Popen(
            [self.python, "-P", "-m", "surespan.eval.bench.worker", self.setting.model_dump_json()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.communicate()

    def time(self, calls: Sequence[Sequence[str]]) -> Timing:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin is not None
        assert stdout is not None
        task = Task(calls=[list(texts) for texts in calls], batch_size=self.batch_size)
        try:
            print(task.model_dump_json(), file=stdin, flush=True)
            line = stdout.readline()
        except BrokenPipeError:
            line = ""
        if not line:
            raise InputError(
                f"{self.name} could not run {self.setting.model} under {self.python}; its own "
                "message is above. Correct that, or leave the peers out with --no-peers."
            )
        return Timing.model_validate_json(line)
