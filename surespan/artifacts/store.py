"""The versions of one name in BentoML's model store, changed only in steps that a kill cannot tear.

BentoML's own saving copies into the final folder and rewrites `latest` in place, so a kill can
leave a store that it cannot list, or an empty `latest`.
"""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.manifest import MANIFEST, PRECISIONS, Manifest
from surespan.errors import InputError, whole_message
from surespan.io.files import atomic_binary_file, write_text

# Inside the store, so that renaming it is one step even where the store is a mount of its own.
# BentoML takes a folder that holds only files for a name with no versions, and lists nothing.
DRAFT = "surespan.unfinished-copy"
_INFO = "model.yaml"


@dataclass(frozen=True)
class Version:
    tag: str
    folder: Path
    added: datetime
    model_ids: dict[str, str]
    # The tag that was `latest` when this one was promoted.
    replaced: str | None
    rolled_back: bool


def model_ids(manifest: Manifest) -> dict[str, str]:
    return {precision: manifest.model_id(precision) for precision in manifest.graphs}


class Versions:
    """The versions of one name in the model store. Change them only inside `locked`."""

    def __init__(self, name: str) -> None:
        from surespan.serving.bentoml_compat import STORE_FOLDER

        self.name = name
        self.folder = Path(STORE_FOLDER.get(), name)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        with FileLock(self.folder.with_name(".surespan.lock")):
            yield

    def all(self) -> list[Version]:
        """List the versions, oldest first, without any that BentoML cannot read."""
        from bentoml import Model
        from bentoml.exceptions import BentoMLException

        found = []
        for info in self.folder.glob(f"*/{_INFO}"):
            with contextlib.suppress(BentoMLException, yaml.YAMLError):
                found.append(_described(Model.from_path(info.parent)))
        return sorted(found, key=lambda version: version.added)

    def latest(self) -> Version | None:
        """Return the version that a server would load, or None if there is none yet."""
        import bentoml
        from bentoml.exceptions import BentoMLException, NotFound

        try:
            return _described(bentoml.models.get(f"{self.name}:latest"))
        except NotFound:
            return None
        except (BentoMLException, yaml.YAMLError) as error:
            raise InputError(
                f"BentoML cannot read {self.name}:latest in {self.folder} "
                f"({whole_message(error)}). Point it at a sound version: "
                f"surespan rollback {self.name} --to VERSION"
            ) from None

    def add(
        self, bundle: Path, manifest: Manifest, *, texts: Mapping[str, str] | None = None
    ) -> Version:
        """Store a checked copy of `bundle`, with `texts` as more files. `latest` stays."""
        import bentoml

        model = bentoml.Model.create(
            self.name,
            module="",
            api_version="v1",
            signatures={},
            metadata=model_ids(manifest),
            context=bentoml.models.ModelContext("", {}),
        )
        draft, folder = self.folder.with_name(DRAFT), self.folder / str(model.tag.version)
        shutil.rmtree(draft, ignore_errors=True)
        try:
            for name in (MANIFEST, *manifest.files):
                with (bundle / name).open("rb") as source, atomic_binary_file(draft / name) as copy:
                    shutil.copyfileobj(source, copy)
            for name, text in {**(texts or {}), _INFO: _yaml(model.info.to_dict())}.items():
                write_text(draft / name, text)
            read_manifest(draft)
            self.folder.mkdir(exist_ok=True)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return _described(bentoml.Model.from_path(folder))

    def note(self, version: Version, **metadata: str | bool) -> None:
        with _editing(version) as info:
            info["metadata"] = {**info.get("metadata", {}), **metadata}

    def make_latest(self, version: Version) -> None:
        # Deleting any version points `latest` at the newest by creation time, so this must be it.
        with _editing(version) as info:
            info["metadata"] = {**info.get("metadata", {}), "added": version.added.isoformat()}
            info["creation_time"] = datetime.now(UTC).isoformat()
        write_text(self.folder / "latest", version.folder.name)


def _described(model: Any) -> Version:
    metadata = model.info.metadata
    added = metadata.get("added")
    return Version(
        tag=str(model.tag),
        folder=Path(model.path),
        added=datetime.fromisoformat(added) if added else model.creation_time,
        model_ids={name: value for name, value in metadata.items() if name in PRECISIONS},
        replaced=metadata.get("replaced"),
        rolled_back=bool(metadata.get("rolled_back")),
    )


@contextlib.contextmanager
def _editing(version: Version) -> Iterator[dict[str, Any]]:
    info = yaml.safe_load((version.folder / _INFO).read_bytes())
    yield info
    write_text(version.folder / _INFO, _yaml(info))


def _yaml(info: Mapping[str, Any]) -> str:
    return yaml.safe_dump(info, sort_keys=False)


def check_store_name(name: str) -> None:
    import bentoml

    try:
        valid = bentoml.Tag.from_str(name).name == name
    except ValueError:
        valid = False
    if not valid:
        raise InputError(
            f"{name!r} is not a BentoML model name. Use up to 63 lower-case letters and "
            "digits, with '-', '_' or '.' between them."
        )
    if name == DRAFT:
        raise InputError(f"{name!r} is where versions are copied first. Choose another.")


def add_to_store(bundle: Path, manifest: Manifest, name: str) -> str:
    """Store a bundle as `name:latest`, and return its tag."""
    versions = Versions(name)
    with versions.locked():
        version = versions.add(bundle, manifest)
        versions.make_latest(version)
    return version.tag
