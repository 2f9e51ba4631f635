"""The finished work of a long job, kept under hashes of its inputs so that none is done twice."""

import json
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from filelock import FileLock, Timeout

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.manifest import MANIFEST
from surespan.errors import GateError, InputError
from surespan.io.files import PathName, remove, sha256_of, write_text
from surespan.records import Record, digest

logger = logging.getLogger(__name__)

R = TypeVar("R", bound=Record)
# As filelock spells them.
_DO_NOT_WAIT, _WAIT_FOREVER = 0, -1


class Stage(Record):
    """What became of one stage in this run."""

    status: Literal["ran", "skipped", "failed"]
    seconds: float


class Stamp(Record):
    """The hash of a stage's inputs and, once it has ended, its result and a hash of all it made."""

    inputs: str
    result: Any = None
    seal: str | None = None


def key_of(*inputs: object) -> str:
    """Hash JSON values to a short key, for the name of a record."""
    return digest(inputs)[:16]


def content_hash(path: Path | None) -> str | None:
    """Hash a file or an artifact. Return None if it is missing or damaged."""
    with suppress(InputError, FileNotFoundError):
        if path and path.is_dir():
            read_manifest(path)
            return sha256_of(path / MANIFEST)
        if path:
            return sha256_of(path)
    return None


class Workspace:
    """A folder of JSON records, for `compare` and `retrain`. `stages` says what this run did."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.stages: dict[str, Stage] = {}

    def read(self, name: str, shape: type[R]) -> R | None:
        """Read the record `name` as a `shape`. Return None if it is missing or damaged."""
        try:
            return shape.model_validate(json.loads((self.folder / f"{name}.json").read_bytes()))
        except (FileNotFoundError, ValueError):
            return None

    def write(self, name: str, record: Record, *, sources: Iterable[PathName] = ()) -> None:
        """Store a record, never more openly than the `sources` whose text it holds."""
        write_text(self.folder / f"{name}.json", json.dumps(record.model_dump()), sources=sources)

    def share(self, tasks: Mapping[str, Callable[[], object]]) -> None:
        """Run the tasks that no other worker holds, then wait for the rest and run those.

        A killed worker's locks lapse.

        Args:
            tasks: By the name of their lock. Each must return at once if its work is done.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting = dict(tasks)
        for timeout in (_DO_NOT_WAIT, _WAIT_FOREVER):
            for key in list(waiting):
                try:
                    held = FileLock(self.folder / f"{key}.lock").acquire(timeout)
                except Timeout:
                    continue
                with held:
                    waiting.pop(key)()

    def stage(
        self,
        name: str,
        make: Callable[[], Any],
        *,
        inputs: Any,
        output: Path | None = None,
        unfinished: Path | None = None,
    ) -> Any:
        """Call `make`, unless it has already made `output` from `inputs`, and return its result.

        Args:
            name: The stage's, and that of its record.
            make: Does the work, and returns a JSON value.
            inputs: A JSON value that changes whenever the work must be done again.
            output: The file or artifact that `make` writes.
            unfinished: Where `make` keeps work to resume from. Other inputs remove it.
        """
        key = digest(inputs)
        stamp = self.read(name, Stamp)
        output_hash = content_hash(output)
        if stamp is None or stamp.inputs != key:
            if unfinished:
                remove(unfinished)
        elif stamp.seal == digest([stamp.result, output_hash]):
            self.skip(name)
            return stamp.result
        elif stamp.seal:
            logger.warning("What stage %s made is missing or damaged, so it runs again.", name)
        self.write(name, Stamp(inputs=key))
        if output and output_hash is None:
            remove(output)
        with self.running(name):
            # Through JSON, so that a skipped stage returns the very same value.
            result = json.loads(json.dumps(make()))
        seal = digest([result, content_hash(output)])
        self.write(name, Stamp(inputs=key, result=result, seal=seal))
        return result

    @contextmanager
    def running(self, name: str) -> Iterator[None]:
        """Time the block, and note it in `stages`. A GateError marks it as failed."""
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
        """Note in `stages` that a stage had nothing to do."""
        logger.info("Stage %s is skipped: its inputs have not changed.", name)
        self.stages[name] = Stage(status="skipped", seconds=0)
