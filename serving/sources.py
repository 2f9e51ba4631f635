"""Which models are served under which names, and the server's own copy of each."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from surespan.artifacts.default import DEFAULT
from surespan.artifacts.locate import STORE_TAG, Location, is_built_in, locate
from surespan.errors import InputError
from surespan.io.files import atomic_directory

logger = logging.getLogger(__name__)

_NAMED = re.compile(r"[\w.\-]+=.")
_BEFORE_A_NAME = re.compile(r",\s*(?=[\w.\-]+=)")


@dataclass(frozen=True)
class Source:
    """A model as the user has named it. A folder's path is absolute, with its links kept."""

    name: str
    model: str

    @property
    def can_change(self) -> bool:
        return Path(self.model).is_absolute() or bool(STORE_TAG.fullmatch(self.model))

    def state(self) -> object:
        """Something that changes when the tag moves or any file does."""
        try:
            folder = locate(self.model).folder.resolve()
            files = {path.name: path.stat() for path in folder.iterdir()}
        except Exception as error:  # noqa: BLE001 (whatever it is, loading will say so)
            return str(error)
        return folder, {name: (s.st_ino, s.st_size, s.st_mtime_ns) for name, s in files.items()}


def read_sources(models: Sequence[str]) -> list[Source]:
    """Each is BUNDLE, or NAME=BUNDLE, or several of those with commas between them."""
    sources = []
    for model in models or [DEFAULT]:
        if model.startswith('{"'):
            sources += [Source(*pair) for pair in json.loads(model).items()]
        elif os.path.lexists(model) or not _NAMED.match(model):
            sources.append(_source(None, model))
        else:
            parts = (part.partition("=") for part in _BEFORE_A_NAME.split(model))
            sources += [_source(name, own) for name, _, own in parts]
    names = [source.name for source in sources]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"two models are named {repeated[0]!r}. Give each its own: NAME=BUNDLE.")
    return sources


def as_setting(sources: Sequence[Source]) -> str:
    """For another process's `read_sources`. It is JSON, since a path may hold any sign."""
    return json.dumps({source.name: source.model for source in sources})


def _source(name: str | None, model: str) -> Source:
    path = Path(os.path.expanduser(model))  # noqa: PTH111 (Path's raises for an unknown user)
    if model and not is_built_in(model) and path.is_dir():
        model = str(path.absolute())
    own_name = re.sub(r"[^\w.\-]", "_", re.split("[:@]", Path(model).name)[0])
    return Source(name or own_name or DEFAULT, model)


class Copies:
    """What workers load. So one that is restarted serves what the others do, and no weights are
    mapped from a file that a user may write over."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def replacing(self, source: Source, location: Location) -> Iterator[Location]:
        """A new copy, which is kept if the block ends without an error. A checkpoint gets none."""
        with self._locked(), ExitStack() as kept:
            folder = location.folder
            if location.is_artifact:
                try:
                    folder = self._copy(source, location.folder, kept)
                except OSError as error:
                    logger.warning("TMPDIR cannot take a copy of %s: %s", source.model, error)
            with _in_users_words(folder, location.folder):
                yield replace(location, folder=folder)

    @contextmanager
    def reading(self, source: Source) -> Iterator[Location]:
        """The copy if there is one. No other worker replaces it during the block."""
        copy = self._copy_of(source)
        with self._locked(), _in_users_words(copy, source.model):
            yield (
                replace(locate(copy), name=source.model) if copy.is_dir() else locate(source.model)
            )

    def _copy(self, source: Source, folder: Path, kept: ExitStack) -> Path:
        with ExitStack() as attempt:
            draft = attempt.enter_context(atomic_directory(self._copy_of(source), durable=False))
            for path in filter(Path.is_file, folder.iterdir()):
                shutil.copyfile(path, draft / path.name)
            kept.enter_context(attempt.pop_all())
        return draft

    def _copy_of(self, source: Source) -> Path:
        return self._folder / f"{source.name}.model"

    def _locked(self) -> FileLock:
        return FileLock(self._folder / "lock")


@contextmanager
def _in_users_words(copy: Path, original: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace(str(copy), str(original))) from error
