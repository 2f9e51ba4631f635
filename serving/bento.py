"""What `bentoml build` puts into a bento: one version of a model, and pinned requirements."""

import os
import re
import sys
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

import bentoml
from bentoml.exceptions import BentoMLException
from bentoml.images import Image
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from surespan.artifacts.folder import read_bundle
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import Manifest
from surespan.artifacts.store import add_to_store
from surespan.errors import InputError
from surespan.serving.bentoml_compat import BentoModel, Model
from surespan.serving.settings import ModelChoice
from surespan.text.mecab import SEGMENTERS, Segmenter

_STORE_NAME = "surespan"
_EXTRAS = ("gpu", "ja")


def pinned_model(service: Any) -> str | None:
    """The tag that a bento was built with. BentoML itself would load the newest version."""
    return str(service.bento.info.all_models[0].tag) if service.bento else None


class PackedModel(Model[None]):  # type: ignore[misc]
    """The model of a bento. Only a build looks it up, so a folder is served without the store."""

    def __init__(self, choice: ModelChoice) -> None:
        self._choice = choice

    def resolve(self, base_path: object = None) -> None:
        """The worker opens the model itself."""

    def to_info(self, alias: str | None = None) -> Any:
        return self._stored.to_info(alias)

    def to_create_schema(self) -> Any:
        return self._stored.to_create_schema()

    @classmethod
    def from_info(cls, info: Any) -> "PackedModel":
        return cls(ModelChoice(model=str(info.tag)))

    @property
    def segmenter(self) -> Segmenter | None:
        return self._packed[1].segmenter

    @property
    def _stored(self) -> BentoModel:
        return BentoModel(self._packed[0])

    @cached_property
    def _packed(self) -> tuple[str, Manifest]:
        """The tag and manifest, read once so that the model and its requirements match."""
        try:
            tag, manifest = _to_pack(self._choice)
        except InputError as error:
            # BentoML's command line shows only its own errors without a traceback.
            raise BentoMLException(
                f"{error} SURESPAN_MODEL names the bundle to pack, as a tag or a folder."
            ) from None
        print(f"The bento's model is {tag}.", file=sys.stderr)
        return tag, manifest


def _to_pack(choice: ModelChoice) -> tuple[str, Manifest]:
    """Return the tag and manifest to pack. A folder enters the store first, as a bento needs."""
    [source, *others], newest = choice.sources(), f"{_STORE_NAME}:latest"
    if others:
        raise InputError(f"a bento holds one model, and {len(others) + 1} are named.")
    name = source.model
    if choice.model is None and BentoModel(newest).stored:
        name = newest
    location = locate(name)
    manifest = read_bundle(location)
    for stored in bentoml.models.list():
        if Path(stored.path).resolve() == location.folder.resolve():
            return str(stored.tag), manifest
    return add_to_store(location.folder, manifest, _STORE_NAME), manifest


def pinned_image(model: PackedModel) -> Image:
    """An image with our pins. BentoML's own locking would record the builder's package index."""

    # BentoML copies an image by its own fields, which would lose the model as an attribute.
    class PinnedImage(Image):  # type: ignore[misc]
        def freeze(self, bento_fs: Path, envs: Any, platform_: str | None = None) -> Any:
            extras = re.findall(r"[^,\s]+", os.environ.get("SURESPAN_EXTRAS", ""))
            self.python_packages(*requirements(bento_fs / "src", extras, model.segmenter))
            return super().freeze(bento_fs, envs, platform_)

    return PinnedImage()


def requirements(source: Path, extras: list[str], segmenter: Segmenter | None = None) -> list[str]:
    """List the base install, `extras` and the model's MeCab, at the versions in constraints.txt."""
    if unknown := [extra for extra in extras if extra not in _EXTRAS]:
        raise BentoMLException(
            f"SURESPAN_EXTRAS has {unknown[0]!r}, which serving has no use for. Choose from "
            f"{', '.join(_EXTRAS)}."
        )
    project = tomllib.loads((source / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    constraints = (source / "constraints.txt").read_text(encoding="utf-8")
    pins = {
        canonicalize_name(name): SpecifierSet(pin)
        for name, pin in re.findall(r"^([\w.\-]+)(==\S+)", constraints, re.MULTILINE)
    }
    dictionaries = [canonicalize_name(p) for p, name in SEGMENTERS.items() if name == segmenter]
    wanted = [*extras, "ja"] if segmenter else extras
    optional = [line for extra in wanted for line in project["optional-dependencies"][extra]]
    needed = [Requirement(line) for line in (*project["dependencies"], *optional, *dictionaries)]
    for requirement in needed:
        requirement.specifier = pins.get(canonicalize_name(requirement.name), requirement.specifier)
    if "gpu" in extras:
        # ONNX Runtime leaves their versions open, and the newest may need a newer driver.
        [runtime] = map(Requirement, project["optional-dependencies"]["gpu"])
        for name, pin in pins.items():
            if name.startswith("nvidia-"):
                needed.append(Requirement(f"{name}{pin}; {runtime.marker}"))
    return list(dict.fromkeys(map(str, needed)))
