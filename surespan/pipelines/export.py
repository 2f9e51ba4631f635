"""A run, or a bare checkpoint, to a bundle that has passed its gate."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from surespan.artifacts.folder import check_target
from surespan.artifacts.lineage import same_job
from surespan.artifacts.locate import ModelName, locate
from surespan.artifacts.manifest import PRECISIONS, Manifest
from surespan.artifacts.store import add_to_store, check_store_name
from surespan.backends.base import Device
from surespan.corpus import read_corpus
from surespan.errors import InputError, check_choice
from surespan.export.exporters import Exporter, require_exporter
from surespan.extractor import Extractor
from surespan.io.files import PathName
from surespan.pipelines.save import save_artifact

logger = logging.getLogger(__name__)


def export(
    run: ModelName,
    *,
    data: PathName,
    out: PathName,
    precisions: Sequence[str] | None = None,
    exporter: Exporter = "transformers",
    store: str | None = None,
    device: Device = "auto",
    overwrite: bool = False,
    progress: bool = False,
) -> Manifest:
    """Export a run to ONNX. If it fails its gate, raise GateError and leave `out` as it was.

    Args:
        run: A run, a checkpoint folder or a hub name.
        data, device: The corpus that the gate runs the graphs on, and where.
        out: The bundle's folder.
        precisions: Graphs that must pass, as fp32 must. With None, each is kept if it passes.
        exporter: "transformers", or "optimum" in its own environment.
        store: A name under which to add the bundle to BentoML's model store.
        overwrite: Replace a model in `out` that is not from the same weights or training.
        progress: Whether to show bars on a terminal.
    """
    for precision in precisions or ():
        check_choice("precision", precision, PRECISIONS)
    require_exporter(exporter)
    if store is not None:
        check_store_name(store)
    out = Path(out)
    corpus = read_corpus(data)
    corpus.require_gold()

    # The first is slow to import, and the second needs the extra that was checked above.
    from surespan.backends.onnx.choice import check_device
    from surespan.export.bundle import build_bundle

    check_device(device)
    source = locate(run)
    original = Extractor.load(source, device="cpu")
    if original.manifest.kind == "bundle":
        raise InputError(f"{source.name} is a bundle already. Give the run that it was made from.")
    corpus.require_labels_within(original.labels)
    check_target(out, "bundle", replaces=same_job(original.manifest), overwrite=overwrite)

    with tempfile.TemporaryDirectory() as scratch:
        if not source.is_artifact:
            written = save_artifact(original, source, Path(scratch, "run"))
            original = original.changed(files=written.files)
            source = locate(Path(scratch, "run"))
        manifest = build_bundle(
            source,
            original,
            corpus,
            out,
            precisions=precisions,
            exporter=exporter,
            device=device,
            overwrite=overwrite,
            progress=progress,
        )
    if store is not None:
        logger.info("Added to BentoML's model store as %s.", add_to_store(out, manifest, store))
    return manifest
