"""The built-in models. Each folder here is a template, which `make builtin` writes."""

import logging
import shutil
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from surespan.artifacts.adapter import ADAPTER, TENSORS
from surespan.artifacts.hub import download_file, hub_errors
from surespan.artifacts.manifest import MANIFEST, TOKENIZER, Manifest
from surespan.artifacts.template import SUFFIX, fill_template, merged_model, vocabulary_file
from surespan.errors import InputError
from surespan.io.files import atomic_directory, cache_folder, sha256_of

logger = logging.getLogger(__name__)

DEFAULT = "default"
# What `default` was up to format version 2. Users have verdicts and journals of its answers.
EARLIER_DEFAULT = "bert-base-ner"
# For messages: the size of each one's download, and the room that its bundle takes.
_SIZES = {
    DEFAULT: ("500 MB", "1 GB"),
    "multilingual": ("1.1 GB", "2.6 GB"),
    EARLIER_DEFAULT: ("430 MB", "1 GB"),
}
BUILT_IN = tuple(_SIZES)


def template_of(name: str) -> Path:
    return Path(__file__).with_name(name)


@cache
def manifest_of(name: str) -> Manifest:
    """Describe a built-in model without building it."""
    return Manifest.read(template_of(name) / f"{MANIFEST}{SUFFIX}")


def name_with_id(model_id: str) -> str | None:
    """Name the built-in model that has this id, with the options that choose it."""
    for name in BUILT_IN:
        stored = manifest_of(name)
        for manifest in (stored, *map(stored.at, stored.efforts)):
            for precision in manifest.graphs:
                if manifest.model_id(precision) == model_id:
                    return f"{name} --effort {manifest.effort} --precision {precision}"
    return None


def built_bundle(name: str) -> Path:
    """Return a model's bundle in the user's cache. The first call builds it, and needs the hub."""
    files = manifest_of(name).files

    def fill(base: Path, draft: Path) -> None:
        fill_template(template_of(name), base, draft)
        for file, expected in files.items():
            if sha256_of(draft / file) != expected:
                raise ValueError(f"{file} does not match its hash")

    return _built(name, "", [MANIFEST, *files], fill)


def merged_checkpoint(manifest: Manifest) -> Path | None:
    """Return a bundle's weights as a PyTorch checkpoint, if they are a built-in adapter's."""
    for name in BUILT_IN:
        known = manifest_of(name)
        hashes = known.weights_sha256, known.exits_sha256
        is_same = hashes == (manifest.weights_sha256, manifest.exits_sha256)
        if is_same and (template_of(name) / ADAPTER).exists():
            return _built_checkpoint(name)
    return None


def _built_checkpoint(name: str) -> Path:
    bundle = built_bundle(name)
    described = ("config.json", TOKENIZER, "tokenizer_config.json")

    def fill(base: Path, draft: Path) -> None:
        merged_model(template_of(name), base).save(draft)
        for file in described:
            shutil.copyfile(bundle / file, draft / file)

    return _built(name, "-checkpoint", [TENSORS, *described], fill)


def _built(
    name: str, ending: str, files: Collection[str], fill: Callable[[Path, Path], None]
) -> Path:
    """Return a folder in the cache. If it lacks any of `files`, `fill(base, draft)` makes it."""
    root = cache_folder()
    # A release with another template gets another folder.
    version = sha256_of(template_of(name) / f"{MANIFEST}{SUFFIX}")[:8]
    folder = root / f"{name}-{version}{ending}"

    def is_built() -> bool:
        return all((folder / file).is_file() for file in files)

    if not is_built():
        try:
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / "lock"):
                if not is_built():
                    _build(name, folder, fill)
        except OSError as error:
            raise InputError(
                f"cannot build the {name} model in {root} ({error}). Set SURESPAN_CACHE to a "
                f"folder that you may write to, with {_SIZES[name][1]} free."
            ) from error
    return folder


def _build(name: str, folder: Path, fill: Callable[[Path, Path], None]) -> None:
    base = manifest_of(name).base_model
    size, _ = _SIZES[name]
    logger.info("Building the %s model from %s (%s), once, in %s.", name, base.name, size, folder)
    failure = (
        f"the {name} model is built from {base.name}, which could not be fetched from the "
        "Hugging Face hub"
    )
    remedy = f"Try again with a connection, or copy {folder} from a machine that has one."
    with hub_errors(failure, remedy=remedy):
        download_file(base.name, vocabulary_file(template_of(name)), base.revision)
        checkpoint = download_file(base.name, TENSORS, base.revision)
    with atomic_directory(folder) as draft:
        try:
            fill(checkpoint, draft)
        except (SafetensorError, ValueError, KeyError, FileNotFoundError) as error:
            raise InputError(
                f"the copy of {base.name} in {checkpoint} is damaged. Delete it, and try again."
            ) from error
