"""Which models are served under which names, and which files each name is pinned to."""

import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from surespan.artifacts.builtin import DEFAULT
from surespan.artifacts.folder import copy_files
from surespan.artifacts.locate import STORE_TAG, Location, is_built_in, locate
from surespan.errors import InputError
from surespan.io.files import atomic_directory, write_text
from surespan.records import BaseCheckpoint, Record

logger = logging.getLogger(__name__)

_NAMED = re.compile(r"[\w.\-]+=.")
_BEFORE_A_NAME = re.compile(r",\s*(?=[\w.\-]+=)")


@dataclass(frozen=True)
class Source:
    """A model as the user has named it. A folder's path is absolute, with its links kept."""

    name: str
    model: str

    @property
    def is_folder(self) -> bool:
        """Tell whether this is a user's folder, whose files may be written over."""
        return Path(self.model).is_absolute()

    @property
    def can_change(self) -> bool:
        """Tell whether this may come to mean another model, as a folder or a tag may."""
        return self.is_folder or bool(STORE_TAG.fullmatch(self.model))

    def state(self) -> object:
        """Return a value that changes when the tag moves or any file does."""
        files = {}
        try:
            folder = locate(self.model).folder.resolve()
            for path in folder.iterdir():
                status = path.stat()
                files[path.name] = (status.st_ino, status.st_size, status.st_mtime_ns)
        except Exception as error:  # noqa: BLE001 (whatever it is, loading will say so)
            return str(error)
        return folder, files


def read_sources(models: Sequence[str]) -> list[Source]:
    """Name the models to serve. With none, that is the default model.

    Args:
        models: Each is BUNDLE, or NAME=BUNDLE, or several of the latter with commas between
            them, or the result of `as_setting`.
    """
    sources = []
    for model in models or [DEFAULT]:
        if model.startswith('{"'):
            for name, bundle in json.loads(model).items():
                sources.append(Source(name, bundle))
        elif os.path.lexists(model) or not _NAMED.match(model):
            sources.append(_source(None, model))
        else:
            for part in _BEFORE_A_NAME.split(model):
                name, _, bundle = part.partition("=")
                sources.append(_source(name, bundle))
    names = [source.name for source in sources]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"two models are named {name!r}. Give each its own: NAME=BUNDLE.")
    return sources


def as_setting(sources: Sequence[Source]) -> str:
    """Write sources for another process's `read_sources`, in JSON since a path may hold a comma."""
    return json.dumps({source.name: source.model for source in sources})


def _source(name: str | None, model: str) -> Source:
    path = Path(os.path.expanduser(model))  # noqa: PTH111 (Path's raises for an unknown user)
    if model and not is_built_in(model) and path.is_dir():
        model = str(path.absolute())
    without_version = re.split("[:@]", Path(model).name)[0]
    default_name = re.sub(r"[^\w.\-]", "_", without_version) or DEFAULT
    return Source(name or default_name, model)


class _Pin(Record):
    folder: Path
    origin: BaseCheckpoint


class PinnedModels:
    """The files that each name stands for, so that a restarted worker serves what the others do.

    A built-in model, a version in the store and a hub revision never change, and are used where
    they are. A user's folder is copied, since it may be written over while its weights are mapped.

    Args:
        folder: The server's temporary folder, which its workers share.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def replacing(self, source: Source, location: Location) -> Iterator[Location]:
        """Give the location to load, and pin it if the block ends without an error.

        Args:
            source: The model as the user named it.
            location: What that means now.
        """
        with self._locked():
            folder = location.folder.absolute()
            with ExitStack() as unfinished:
                if source.is_folder and location.is_artifact:
                    try:
                        draft = self._start_copy(source, location.folder, unfinished)
                    except OSError as error:
                        logger.warning("TMPDIR cannot take a copy of %s: %s", source.model, error)
                    else:
                        folder = self._copy_of(source)
                        location = replace(location, folder=draft)
                with _naming_the_original(location.folder, source):
                    yield location
            pin = _Pin(folder=folder, origin=location.origin)
            write_text(self._pin_of(source), pin.model_dump_json())

    @contextmanager
    def reading(self, source: Source) -> Iterator[Location]:
        """Give the location that is pinned. No other worker replaces it during the block."""
        with self._locked():
            location = self._pinned(source)
            with _naming_the_original(location.folder, source):
                yield location

    def _pinned(self, source: Source) -> Location:
        path = self._pin_of(source)
        if not path.exists():
            # The supervisor could not find it. This raises the reason.
            return locate(source.model)
        pin = _Pin.model_validate_json(path.read_bytes())
        if not pin.folder.is_dir():
            raise InputError(
                f"{pin.origin.name} was deleted from {pin.folder} while it was being served. "
                "Start the server again."
            )
        return Location(source.model, pin.folder, pin.origin)

    def _start_copy(self, source: Source, original: Path, unfinished: ExitStack) -> Path:
        """Copy a folder to a draft, which replaces the earlier copy when `unfinished` closes."""
        with ExitStack() as attempt:
            draft = attempt.enter_context(atomic_directory(self._copy_of(source), durable=False))
            names = [path.name for path in original.iterdir() if path.is_file()]
            copy_files(names, original, draft)
            unfinished.enter_context(attempt.pop_all())
        return draft

    def _copy_of(self, source: Source) -> Path:
        return self._folder / f"{source.name}.model"

    def _pin_of(self, source: Source) -> Path:
        return self._folder / f"{source.name}.pin"

    def _locked(self) -> FileLock:
        return FileLock(self._folder / "lock")


@contextmanager
def _naming_the_original(loaded: Path, source: Source) -> Iterator[None]:
    """Make errors about a copy name the user's folder."""
    try:
        yield
    except InputError as error:
        if not source.is_folder:
            raise
        raise InputError(str(error).replace(str(loaded), source.model)) from error
