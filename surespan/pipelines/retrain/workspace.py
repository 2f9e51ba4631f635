"""The pipeline's folder, which remembers what each stage made and from what."""

import json
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.manifest import MANIFEST
from surespan.errors import GateError, InputError
from surespan.io.files import atomic_file, check_writable, sha256_of
from surespan.records import Record, digest

logger = logging.getLogger(__name__)

_STAMPS = ".stages"


class Stage(Record):
    status: Literal["ran", "skipped", "failed"]
    seconds: float


def content_hash(path: Path) -> str | None:
    """Of a file or an artifact. None if it is missing or damaged."""
    try:
        if path.is_dir():
            read_manifest(path)
            return sha256_of(path / MANIFEST)
        return sha256_of(path)
    except (InputError, FileNotFoundError):
        return None


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stages: dict[str, Stage] = {}

    def check(self) -> None:
        """Refuse a folder that holds anything else, since stages replace what they find."""
        check_writable(self.folder / _STAMPS)
        names = {path.name for path in self.folder.glob("*")}
        if names - {"lost+found"} and _STAMPS not in names:
            raise InputError(
                f"{self.folder} holds files that `surespan retrain` did not write "
                f"({', '.join(sorted(names)[:3])}). Give it a new folder as `out`."
            )

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system frees the lock of a process that dies."""
        (self.folder / _STAMPS).mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / _STAMPS / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another `surespan retrain` is at work in {self.folder}. Wait for it to end."
            ) from None
        with held:
            for draft in list(self.folder.rglob(".*.draft-*")):
                _remove(draft)
            yield

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        logger.info("Stage %s.", name)
        started = time.monotonic()
        status: Literal["ran", "failed"] = "ran"
        try:
            yield
        except GateError:
            status = "failed"
            raise
        finally:
            self.stages[name] = Stage(status=status, seconds=round(time.monotonic() - started, 2))

    def skip(self, name: str) -> None:
        logger.info("Stage %s is skipped: its inputs have not changed.", name)
        self.stages[name] = Stage(status="skipped", seconds=0)

    def stage(
        self,
        name: str,
        make: Callable[[], Any],
        *,
        inputs: Any,
        output: Path | None = None,
        unfinished: Path | None = None,
    ) -> Any:
        """The result of `make`, which is not called if it already made `output` from `inputs`.

        Inputs and result are JSON values. `unfinished` is where `make` keeps work to resume from,
        which is of use only under the same inputs.
        """
        key, stamp = digest(inputs), self._read_stamp(name)
        found = content_hash(output) if output else None
        if stamp.get("inputs") != key:
            if unfinished:
                _remove(unfinished)
        elif "seal" in stamp:
            if stamp["seal"] == digest([stamp.get("result"), found]):
                self.skip(name)
                return stamp.get("result")
            logger.warning("What stage %s made is missing or damaged, so it runs again.", name)
        self._write_stamp(name, {"inputs": key})
        if output and found is None:
            _remove(output)
        with self.running(name):
            result = json.loads(json.dumps(make()))
        seal = digest([result, content_hash(output) if output else None])
        self._write_stamp(name, {"inputs": key, "result": result, "seal": seal})
        return result

    def has_done(self, name: str, inputs: Any) -> bool:
        """With `mark_done`, for a stage whose output lies outside the folder."""
        return self._read_stamp(name).get("inputs") == digest(inputs)

    def mark_done(self, name: str, inputs: Any) -> None:
        self._write_stamp(name, {"inputs": digest(inputs)})

    def _read_stamp(self, name: str) -> dict[str, Any]:
        try:
            stamp = json.loads((self.folder / _STAMPS / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        return stamp if isinstance(stamp, dict) else {}

    def _write_stamp(self, name: str, stamp: dict[str, Any]) -> None:
        with atomic_file(self.folder / _STAMPS / f"{name}.json") as stream:
            json.dump(stamp, stream)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
