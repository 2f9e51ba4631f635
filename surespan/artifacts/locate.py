"""From what a user calls a model to a folder on this machine."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path

from surespan.artifacts.builtin import BUILT_IN, built_bundle, merged_checkpoint
from surespan.artifacts.hub import download_model, hub_errors
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.errors import InputError
from surespan.records import BaseCheckpoint

logger = logging.getLogger(__name__)

HUB_REPO = re.compile(r"(?:\w[\w.\-]*/)?\w[\w.\-]*")
_HUB_NAME = re.compile(rf"(?P<repo>{HUB_REPO.pattern})(?:@(?P<revision>[\w.\-/]+))?")
STORE_TAG = re.compile(r"[\w.\-]+:[\w.\-]+")
_KINDS = "`default`, a run, a bundle, a checkpoint, a hub name or a BentoML tag such as ner:latest"


@dataclass(frozen=True)
class Location:
    """A model's folder on this machine. `name` is as the user spelt it, for messages."""

    name: str
    folder: Path
    origin: BaseCheckpoint

    @property
    def is_artifact(self) -> bool:
        return (self.folder / MANIFEST).is_file()

    def model_files(self) -> list[Path]:
        """List the model's files, which no output may replace."""
        files: list[Path] = []
        for pattern in (
            MANIFEST,
            "config.json",
            "tokenizer*",
            "model*",
            "student*",
            "exits*",
            "layer*",
        ):
            files.extend(self.folder.glob(pattern))
        return files


ModelName = str | os.PathLike[str] | Location


def is_built_in(model: ModelName) -> bool:
    """Tell whether this names a built-in model. A Path never does: it cannot spell ./default."""
    return model in BUILT_IN


def locate(model: ModelName) -> Location:
    """Find a built-in name, then a folder, then a BentoML tag `name:version` or a hub name."""
    if isinstance(model, Location):
        return model
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"the model is {type(model).__name__}. Give {_KINDS}.")
    name = os.fspath(model)
    if is_built_in(model):
        if Path(name, "config.json").is_file():
            logger.warning("Using the built-in model %s. The folder here is ./%s.", name, name)
        return Location(name, built_bundle(name), BaseCheckpoint(name=name))
    if is_built_in(name):
        # Pickles and other processes find a model again by its name.
        name = f"./{name}"
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises for an unknown user)
    if name and path.is_dir():
        # The folder's name only: an artifact travels, and must not carry a user's paths.
        return Location(name, path, BaseCheckpoint(name=path.resolve().name))
    if path.is_file():
        raise InputError(f"{name} is a file. A model is {_KINDS}.")
    if isinstance(model, str):
        if STORE_TAG.fullmatch(name):
            return _from_store(name)
        hub = _HUB_NAME.fullmatch(name)
        # runs/typo is a mistaken path, and no hub name, if there is a folder called runs.
        is_in_a_folder = len(path.parts) > 1 and path.parent.is_dir()
        if hub and not is_in_a_folder:
            return _from_hub(name, hub["repo"], hub["revision"])
    raise InputError(f"the model {name!r} does not exist. Give {_KINDS}.")


def weights_of(model: Location) -> Location:
    """Find a model's PyTorch checkpoint. A bundle has one if it is built in, or a hub model."""
    if not model.is_artifact:
        return model
    manifest = Manifest.read(model.folder / MANIFEST)
    if manifest.kind == "run":
        return model
    if merged := merged_checkpoint(manifest):
        return Location(model.name, merged, model.origin)
    hub = manifest.base_model
    if manifest.training or len(manifest.stages) > 1 or not hub.revision:
        raise InputError(
            f"{model.name} is a bundle, and this needs the model in PyTorch. Give the run that it "
            "was made from."
        )
    return locate(f"{hub.name}@{hub.revision}")


def _from_store(tag: str) -> Location:
    # BentoML is slow to import, and only a tag needs it.
    import bentoml
    from bentoml.exceptions import BentoMLException

    try:
        stored = bentoml.models.get(tag)
    except (BentoMLException, ValueError):
        raise InputError(
            f"BentoML's model store has no {tag!r}. `bentoml models list` shows what it has."
        ) from None
    return Location(tag, Path(stored.path), BaseCheckpoint(name=str(stored.tag)))


def _from_hub(name: str, repo: str, revision: str | None) -> Location:
    failure = (
        f"the model {name!r} is not a folder here, and could not be fetched from the Hugging "
        "Face hub"
    )
    with hub_errors(failure, remedy=f"Give {_KINDS}."):
        folder = download_model(repo, revision)
    return Location(name, folder, BaseCheckpoint(name=repo, revision=folder.name))
