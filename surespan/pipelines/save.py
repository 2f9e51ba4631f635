"""Writing a loaded model out as a run or a bundle."""

from pathlib import Path

from surespan.artifacts.folder import atomic_artifact, copy_files, write_manifest
from surespan.artifacts.lineage import Marks
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import TOKENIZER, Manifest
from surespan.extractor import Extractor
from surespan.extras import library_versions
from surespan.io.files import writing


def save_artifact(
    extractor: Extractor,
    source: Location,
    out: Path,
    *,
    replaces: Marks = frozenset(),
    overwrite: bool = False,
) -> Manifest:
    """Save the extractor that was loaded or trained from `source`, replacing `out` in one step.

    Args:
        extractor: The model, with the manifest to store.
        source: Where its graphs or its tokenizer are copied from.
        out: The folder to write.
        replaces, overwrite: As `check_target` takes them.

    Returns:
        The manifest as it was written.
    """
    manifest = extractor.manifest
    with atomic_artifact(out, manifest.kind, replaces=replaces, overwrite=overwrite) as draft:
        write_files(extractor, source, draft)
        if not manifest.files:
            manifest = manifest.changed(libraries=library_versions())
        return write_manifest(draft, manifest)


def write_files(extractor: Extractor, source: Location, folder: Path) -> None:
    """Write all that an artifact holds but its manifest."""
    if extractor.manifest.files:
        copy_files(extractor.manifest.files, source.folder, folder)
    else:
        _save_checkpoint(extractor, source, folder)


def _save_checkpoint(extractor: Extractor, source: Location, folder: Path) -> None:
    from surespan.backends import pytorch  # Needs the [train] extra.

    tokenizer = pytorch.load_tagging_tokenizer(source)
    with pytorch.quiet_transformers(), writing(folder):
        stage = pytorch.last_stage(extractor.backend)
        stage.model.save_pretrained(folder)
        if stage.exits:
            stage.exits.save(folder)
        tokenizer.save_pretrained(folder)
        pytorch.with_offsets(tokenizer).save(str(folder / TOKENIZER))
