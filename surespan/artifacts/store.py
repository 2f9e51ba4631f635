"""Bundles in BentoML's model store, through its public functions.

BentoML cannot edit a version or move `latest`, which is always the version that was saved last.
So an earlier version becomes `latest` by being saved again under its tag.

BentoML also copies a version straight into its final folder, where a kill leaves half of one. So
each save is noted beforehand, and whoever locks the store next finishes or undoes it.

BentoML is imported inside functions, as that takes a second and most commands need no store.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from surespan.artifacts.folder import copy_files, read_bundle, read_manifest
from surespan.artifacts.locate import STORE_TAG, Location
from surespan.artifacts.manifest import MANIFEST, PRECISIONS, Manifest
from surespan.errors import InputError, whole_message
from surespan.io.files import atomic_directory, remove, write_text
from surespan.records import Record

# Keys of a version's metadata, beside its model ids.
_ADDED, _REPLACED = "added", "replaced"
# Every tag of the name that was rolled back when this version was saved.
_ROLLED_BACK_TAGS = "rolled_back_tags"
# Earlier releases marked a rolled-back version itself.
_ROLLED_BACK = "rolled_back"


@dataclass(frozen=True)
class Version:
    """One version of a name in the store.

    Attributes:
        tag: Such as `ner:t4oyiqabqsebmax4`.
        folder: Its files.
        added: When it was first saved.
        model_ids: By precision.
        replaced: The tag that was `latest` when this one was promoted.
        rolled_back: Whether a rollback has left it behind.
    """

    tag: str
    folder: Path
    added: datetime
    model_ids: dict[str, str]
    replaced: str | None
    rolled_back: bool


class _PendingSave(Record):
    tag: str
    metadata: dict[str, Any]


def model_ids(manifest: Manifest) -> dict[str, str]:
    """Return the model id of each of a bundle's precisions."""
    return {precision: manifest.model_id(precision) for precision in manifest.graphs}


class Versions:
    """The versions of one name in the model store. Each method holds the store's lock.

    Args:
        name: A model's name, such as `ner`.
    """

    def __init__(self, name: str) -> None:
        home = os.path.expandvars(os.environ.get("BENTOML_HOME", "~/bentoml"))
        self.name = name
        self._home = Path(home).expanduser()
        self._pending = self._home / "surespan" / "pending.json"
        # The files of a version that is being saved again.
        self._backup = self._home / "surespan" / "backup"

    @property
    def folder(self) -> Path:
        """Return where BentoML keeps this name, to tell one store from another."""
        return self._home / "models" / self.name

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep our other processes out of the store, for a change that depends on what was read."""
        self._pending.parent.mkdir(parents=True, exist_ok=True)
        # As a singleton, the lock can be taken again by the thread that holds it.
        with FileLock(self._pending.with_name("lock"), is_singleton=True):
            self._settle()
            yield

    def all(self) -> list[Version]:
        """List the versions, in the order in which they were first saved."""
        with self.locked():
            models = self._models()
        rolled_back = _rolled_back_tags(models)
        versions = [_as_version(model, rolled_back) for model in models]
        return sorted(versions, key=lambda version: version.added)

    def latest(self) -> Version | None:
        """Return the version that a server would load, or None if there is none yet."""
        import bentoml
        from bentoml.exceptions import BentoMLException

        with self.locked():
            models = self._models()
            if not models:
                return None
            try:
                model = bentoml.models.get(f"{self.name}:latest")
            except BentoMLException as error:
                raise InputError(
                    f"BentoML cannot read {self.name}:latest in {self.folder} "
                    f"({whole_message(error)}). Point it at a sound version: "
                    f"surespan rollback {self.name} --to VERSION"
                ) from None
        return _as_version(model, _rolled_back_tags(models))

    def add(
        self,
        bundle: Path,
        manifest: Manifest,
        *,
        texts: Mapping[str, str] | None = None,
        replaced: str | None = None,
    ) -> str:
        """Save a checked copy of a bundle as the new `latest`, and return its tag.

        Args:
            bundle: Its folder.
            manifest: Its manifest, which names the files to copy.
            texts: More files to write, by name.
            replaced: The tag that a rollback should go back to.
        """
        import bentoml

        with self.locked():
            # BentoML would stumble over an unreadable `latest` only after the copy.
            self.latest()
            metadata: dict[str, Any] = dict(model_ids(manifest))
            metadata[_ROLLED_BACK_TAGS] = sorted(_rolled_back_tags(self._models()))
            if replaced:
                metadata[_REPLACED] = replaced
            tag = str(bentoml.Tag(self.name, None).make_new_version())
            self._check_clock()
            save = _PendingSave(tag=tag, metadata=metadata)
            write_text(self._pending, save.model_dump_json())
            try:
                _save(save, bundle, [MANIFEST, *manifest.files], texts or {})
            finally:
                self._settle()
        return tag

    def make_latest(
        self, version: Version, *, replaced: str | None = None, rolled_back: str | None = None
    ) -> None:
        """Make a stored version `latest` again, under the tag that it has.

        Args:
            version: The version, which is no longer rolled back after this.
            replaced: The tag that a rollback should go back to, if not the one that it had.
            rolled_back: A tag to mark as rolled back, in the same step.
        """
        import bentoml

        with self.locked():
            tags = _rolled_back_tags(self._models()) - {version.tag}
            if rolled_back:
                tags.add(rolled_back)
            metadata: dict[str, Any] = dict(bentoml.models.get(version.tag).info.metadata)
            metadata.pop(_ROLLED_BACK, None)
            metadata[_ROLLED_BACK_TAGS] = sorted(tags)
            metadata[_ADDED] = version.added.isoformat()
            if replaced:
                metadata[_REPLACED] = replaced
            self._check_clock()
            with atomic_directory(self._backup, sources=[version.folder]) as draft:
                copy_files(_file_names(version.folder), version.folder, draft)
            save = _PendingSave(tag=version.tag, metadata=metadata)
            write_text(self._pending, save.model_dump_json())
            self._settle()

    def _settle(self) -> None:
        """End the pending save: a version with a backup is saved, and half a new one deleted."""
        if self._pending.exists():
            save = _PendingSave.model_validate_json(self._pending.read_bytes())
            if not _is_sound_latest(save.tag):
                if self._backup.exists():
                    _save(save, self._backup, _file_names(self._backup), {})
                else:
                    _delete(save.tag)
            self._pending.unlink()
        remove(self._backup)

    def _models(self) -> list[Any]:
        """List BentoML's records of the versions, in the order in which they were last saved."""
        import bentoml
        from bentoml.exceptions import BentoMLException, NotFound

        try:
            models = bentoml.models.list(self.name)
        except NotFound:
            return []
        except (BentoMLException, yaml.YAMLError) as error:
            raise InputError(
                f"BentoML cannot list the versions of {self.name} ({whole_message(error)}). "
                f"Remove the one in {self.folder} whose model.yaml is missing or damaged."
            ) from None
        return sorted(models, key=lambda model: model.creation_time)

    def _check_clock(self) -> None:
        for model in self._models():
            if model.creation_time > datetime.now(UTC):
                raise InputError(
                    f"{model.tag} is dated {model.creation_time}, in the future, so BentoML would "
                    "keep it as `latest`. Correct this machine's clock, or wait until then."
                )


def _save(save: _PendingSave, source: Path, names: list[str], texts: Mapping[str, str]) -> None:
    """Copy files into the store as `latest`, in place of any version with the same tag."""
    # BentoML would report the save to its makers.
    os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")
    import bentoml

    with bentoml.models.create(save.tag, metadata=save.metadata) as model:
        draft = Path(model.path)
        copy_files(names, source, draft)
        for name, text in texts.items():
            write_text(draft / name, text)
        read_manifest(draft)
        _open_like_its_files(draft)
        _delete(save.tag)
    # Before any backup is removed, the copy must survive a loss of power.
    for path in Path(bentoml.models.get(save.tag).path).iterdir():
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())


def _open_like_its_files(folder: Path) -> None:
    """Let those who may read the files into a temporary folder, as a server may be another user."""
    readers = (folder / MANIFEST).stat().st_mode & 0o044
    may_enter = readers >> 2
    folder.chmod(0o700 | readers | may_enter)


def _delete(tag: str) -> None:
    import bentoml
    from bentoml.exceptions import NotFound

    with suppress(NotFound):
        bentoml.models.delete(tag)


def _is_sound_latest(tag: str) -> bool:
    import bentoml
    from bentoml.exceptions import BentoMLException

    try:
        latest = bentoml.models.get(bentoml.Tag.from_str(tag).name)
        if str(latest.tag) != tag:
            return False
        read_manifest(Path(latest.path))
    except (BentoMLException, yaml.YAMLError, InputError, FileNotFoundError):
        return False
    return True


def _file_names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir() if path.is_file()]


def _rolled_back_tags(models: list[Any]) -> set[str]:
    """Read the list in the last saved version that has one. `models` are in order of saving."""
    listed: list[str] = []
    marked = []
    for model in models:
        listed = model.info.metadata.get(_ROLLED_BACK_TAGS, listed)
        if model.info.metadata.get(_ROLLED_BACK):
            marked.append(str(model.tag))
    return {*listed, *marked}


def _as_version(model: Any, rolled_back_tags: set[str]) -> Version:
    metadata = model.info.metadata
    added = model.creation_time
    if _ADDED in metadata:
        added = datetime.fromisoformat(metadata[_ADDED])
    return Version(
        tag=str(model.tag),
        folder=Path(model.path),
        added=added,
        model_ids={name: value for name, value in metadata.items() if name in PRECISIONS},
        replaced=metadata.get(_REPLACED),
        rolled_back=str(model.tag) in rolled_back_tags,
    )


def check_store_name(name: str, *, kind: str = "model") -> None:
    """Raise InputError unless BentoML takes `name` for a `kind` of thing: a model or a bento."""
    import bentoml

    try:
        is_valid = bentoml.Tag.from_str(name).name == name
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError(
            f"{name!r} is not a BentoML {kind} name. Use up to 63 lower-case letters and "
            "digits, with '-', '_' or '.' between them."
        )


def add_to_store(bundle: Path, manifest: Manifest, name: str) -> str:
    """Store the bundle in a folder as `name:latest`, and return its tag."""
    return Versions(name).add(bundle, manifest)


def stored_tag(location: Location) -> str | None:
    """Return the exact version that a tag led to, or None for a model that no tag named."""
    if STORE_TAG.fullmatch(location.name) and not Path(location.name).is_dir():
        return location.origin.name
    return None


def ensure_stored(location: Location, name: str) -> str:
    """Return the tag of a bundle in the store, and add it only if it is not there.

    Args:
        location: A version in the store, or any other bundle.
        name: The name under which such a bundle is looked for, and added.
    """
    manifest = read_bundle(location)
    if tag := stored_tag(location):
        return tag
    versions = Versions(name)
    with versions.locked():
        for version in versions.all():
            if version.model_ids != model_ids(manifest):
                continue
            # A damaged copy is left where it is.
            with suppress(InputError):
                if read_manifest(version.folder) == manifest:
                    return version.tag
        return versions.add(location.folder, manifest)
