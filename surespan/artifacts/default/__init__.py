"""The model `default`. This folder is its template, which `make template` writes."""

import logging
from pathlib import Path

from filelock import FileLock
from safetensors import SafetensorError

from surespan.artifacts.hub import download_file, hub_errors
from surespan.artifacts.manifest import MANIFEST, Manifest
from surespan.artifacts.template import SUFFIX, TENSORS, VOCABULARY, fill_template
from surespan.errors import InputError
from surespan.io.files import atomic_directory, cache_folder, sha256_of

logger = logging.getLogger(__name__)

DEFAULT = "default"
TEMPLATE = Path(__file__).parent


def default_bundle() -> Path:
    """Return its folder in the user's cache. The first call builds it, and needs the hub."""
    described = TEMPLATE / f"{MANIFEST}{SUFFIX}"
    manifest = Manifest.read(described)
    cache = cache_folder()
    # A release with another template gets another folder.
    folder = cache / f"{DEFAULT}-{sha256_of(described)[:8]}"

    def is_built() -> bool:
        return all((folder / name).is_file() for name in (MANIFEST, *manifest.files))

    if not is_built():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "lock"):
                if not is_built():
                    _build(manifest, folder)
        except OSError as error:
            raise InputError(
                f"cannot build the default model in {cache} ({error}). Set SURESPAN_CACHE to a "
                "folder that you may write to, with 1 GB free."
            ) from error
    return folder


def _build(manifest: Manifest, folder: Path) -> None:
    base = manifest.base_model
    logger.info("Building the default model from %s (430 MB), once, in %s.", base.name, folder)
    failure = (
        f"the default model is built from {base.name}, which could not be fetched from the "
        "Hugging Face hub"
    )
    remedy = f"Try again with a connection, or copy {folder} from a machine that has one."
    with hub_errors(failure, remedy=remedy):
        download_file(base.name, VOCABULARY, base.revision)
        checkpoint = download_file(base.name, TENSORS, base.revision)
    damaged = f"the copy of {base.name} in {checkpoint} is damaged. Delete it, and try again."
    with atomic_directory(folder) as draft:
        try:
            fill_template(TEMPLATE, checkpoint, draft)
        except (SafetensorError, ValueError, FileNotFoundError) as error:
            raise InputError(damaged) from error
        for name, expected in manifest.files.items():
            if sha256_of(draft / name) != expected:
                raise InputError(damaged)
