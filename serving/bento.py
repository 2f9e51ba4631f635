"""What a bento holds, and how the service finds it there again.

`bentoml build` in the checkout and `surespan build` both come here. The service is also imported
to be served, so the packing is done in methods that BentoML calls only during a build.
"""

import logging
import os
import re
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

import bentoml
from bentoml.exceptions import BentoMLException
from bentoml.images import Image
from bentoml.models import BentoModel

import surespan
from surespan.artifacts.locate import locate
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.artifacts.requirements import serving_requirements
from surespan.artifacts.store import ensure_stored
from surespan.errors import InputError
from surespan.io.files import write_text
from surespan.rules import Rules
from surespan.serving.settings import ModelChoice
from surespan.serving.sources import Source, read_sources

logger = logging.getLogger(__name__)

# Where a folder is stored for `bentoml build`, which also takes its `latest` if no model is named.
_STORE_NAME = "surespan"
_RULES_FILE = "src/surespan-rules.json"
# The model's alias in a bento that was built with rules.
_WITH_RULES = "surespan-with-rules"


class PackedModel(BentoModel):  # type: ignore[misc]
    """The model that a build packs. A server opens its models itself, from folders too.

    Args:
        choice: The settings, with the model and the rules to pack.
    """

    def __init__(self, choice: ModelChoice) -> None:
        super().__init__(_STORE_NAME)
        # The base class is frozen.
        object.__setattr__(self, "choice", choice)

    def resolve(self, base_path: object = None) -> None:
        """Do nothing. BentoML calls this as a server starts, and would look in the store."""

    def to_info(self, alias: str | None = None) -> Any:
        """Describe the model for the bento's `bento.yaml`."""
        if self.choice.rules:
            alias = _WITH_RULES
        return super().to_info(alias)

    @cached_property
    def stored(self) -> Any:
        """Return the version to pack, once it is in the store."""
        try:
            tag = ensure_stored(locate(_model_to_pack(self.choice)), _STORE_NAME)
        except InputError as error:
            # BentoML's command line shows only its own errors without a traceback.
            raise BentoMLException(
                f"{error} SURESPAN_MODEL names the bundle to pack, as a tag or a folder."
            ) from None
        print(f"The bento's model is {tag}.", file=sys.stderr)
        return bentoml.models.get(tag)


def _model_to_pack(choice: ModelChoice) -> str:
    sources = choice.sources()
    if len(sources) > 1:
        raise InputError(f"a bento holds one model, and {len(sources)} are named.")
    newest = f"{_STORE_NAME}:latest"
    if choice.model is None and BentoModel(newest).stored:
        return newest
    return sources[0].model


def pinned_image(model: PackedModel) -> Image:
    """Return the service's image, which adds surespan, its requirements and the rules."""

    # BentoML copies an image by its fields, which would lose the model if it were an attribute.
    class SurespanImage(Image):  # type: ignore[misc]
        def freeze(self, bento_fs: Path, envs: Any, platform_: str | None = None) -> Any:
            manifest = Manifest.read(Path(model.stored.path, MANIFEST))
            extras = re.findall(r"[^,\s]+", os.environ.get("SURESPAN_EXTRAS", ""))
            if "webgpu" in extras:
                # The drivers for AMD and Intel, and what NVIDIA's needs. That comes from the host.
                self.system_packages("libvulkan1", "mesa-vulkan-drivers", "libegl1", "libxext6")
            try:
                self.python_packages(*serving_requirements(extras, segmenter=manifest.segmenter))
                _copy_package(bento_fs / "src" / "surespan")
                if model.choice.rules:
                    _write_rules(model.choice.rules, bento_fs / _RULES_FILE)
            except InputError as error:
                raise BentoMLException(str(error)) from None
            return super().freeze(bento_fs, envs, platform_)

    # Locking would record the builder's package index.
    return SurespanImage(lock_python_packages=False)


def _copy_package(target: Path) -> None:
    """Copy the surespan that is running, since no package index has it."""
    # In a checkout, `serving` is a top-level folder, and its link is a plain file on Windows.
    ignored = shutil.ignore_patterns("__pycache__", ".*", "serving")
    shutil.copytree(Path(surespan.__file__).parent, target, ignore=ignored)
    shutil.copytree(Path(__file__).parent, target / "serving", ignore=ignored)


def _write_rules(source: Path, target: Path) -> None:
    """Write the rules with every list's terms, no more openly than the files that hold them."""
    rules = Rules.read(source)
    write_text(target, rules.as_json(), sources=rules.files)
    print(f"The bento holds the rules of {source}, with their lists.", file=sys.stderr)


def served_sources(service: Any, choice: ModelChoice) -> list[Source]:
    """Return the version that the service's bento was built with, or else the chosen models."""
    if service.bento is None:
        return choice.sources()
    return read_sources([str(_packed_model_info(service).tag)])


def served_rules(service: Any, choice: ModelChoice) -> Rules | None:
    """Return the rules that SURESPAN_RULES names, or else those of the service's bento."""
    built_with_rules = service.bento and _packed_model_info(service).alias == _WITH_RULES
    if choice.rules:
        if built_with_rules:
            logger.warning("The rules of %s take the place of the bento's.", choice.rules)
        return Rules.read(choice.rules)
    if not built_with_rules:
        return None
    packed = Path(service.bento.path_of(_RULES_FILE))
    if not packed.is_file():
        raise InputError(
            f"{service.bento.tag} was built with rules, and does not hold them. Give its service "
            "`image=Surespan.image` and build it again, or set SURESPAN_RULES."
        )
    return Rules.from_json(packed.read_text(encoding="utf-8"))


def _packed_model_info(service: Any) -> Any:
    """Find our model in a bento, which may also have other services with other models."""
    [ours] = [info for info in service.bento.info.services if info.name == service.name]
    return ours.models[0]
