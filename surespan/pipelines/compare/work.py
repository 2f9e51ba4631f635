"""A study's finished work, stored under hashes of its inputs, and shared out among workers."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from surespan.io.files import atomic_file
from surespan.records import Record, digest

R = TypeVar("R", bound=Record)


def key_of(*inputs: object) -> str:
    return digest(inputs)[:16]


class Work:
    def __init__(self, out: Path) -> None:
        self.folder = out / "work"
        self.folder.mkdir(parents=True, exist_ok=True)

    def find(self, key: str, shape: type[R]) -> R | None:
        """None if it was never stored, or is damaged, and so has to be done again."""
        try:
            return shape.model_validate_json((self.folder / f"{key}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def store(self, key: str, record: Record) -> None:
        with atomic_file(self.folder / f"{key}.json") as stream:
            stream.write(record.model_dump_json())

    def share(self, tasks: Mapping[str, Callable[[], object]]) -> None:
        """Run the tasks that no other worker holds, then wait for the rest and run those.

        So a task must return at once if it finds its work done. A killed worker's locks lapse.
        """
        waiting = dict(tasks)
        for timeout in (0, -1):
            for key in list(waiting):
                lock = FileLock(self.folder / f"{key}.lock")
                try:
                    lock.acquire(timeout)
                except Timeout:
                    continue
                try:
                    waiting.pop(key)()
                finally:
                    lock.release()
