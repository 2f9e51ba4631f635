"""Building a bundle beside its target, and putting it in place only if it passes the gate."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path

from surespan.artifacts.folder import copy_files, drafting, write_manifest
from surespan.artifacts.locate import Location, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends import pytorch
from surespan.backends.base import Device
from surespan.backends.loading import open_model
from surespan.corpus import Corpus
from surespan.errors import GateError, InputError, first_line
from surespan.eval.parity import compare, failures
from surespan.export.exporters import Exporter
from surespan.extractor import Extractor
from surespan.extras import library_versions

logger = logging.getLogger(__name__)

GRAPH = "model.onnx"


def build_bundle(
    run: Location,
    original: Extractor,
    corpus: Corpus,
    out: Path,
    *,
    exporter: Exporter,
    device: Device,
    progress: bool = False,
) -> Manifest:
    """`original` is `run` loaded on PyTorch."""
    with drafting(out, "bundle") as draft:
        logger.info("Exporting with %s.", exporter)
        _write_graph(run, original.manifest, exporter, draft / GRAPH)
        # The config and every tokenizer file, so that other libraries can open the bundle too.
        copied = [name for name in original.manifest.files if ".safetensors" not in name]
        copy_files(copied, run.folder, draft)
        manifest = original.manifest.changed(
            kind="bundle",
            exporter=exporter,
            graphs={"fp32": {original.manifest.head: GRAPH}},
            libraries=library_versions(),
        )
        write_manifest(draft, manifest)

        logger.info("Comparing the graph with PyTorch on %s.", corpus.name)
        candidate = Extractor(*open_model(locate(draft), device=device, precision="fp32"))
        parity = compare(original, candidate, corpus, progress=progress)
        if not parity.passed:
            raise GateError(
                f"the fp32 graph does not answer as PyTorch does, so {out} was not written: "
                f"{failures(parity)}. Try the other --exporter."
            )
        return write_manifest(draft, manifest.changed(parity={"fp32": parity}))


def _write_graph(run: Location, manifest: Manifest, exporter: Exporter, graph: Path) -> None:
    # A second copy: exporters patch the model, and the gate must compare with an untouched one.
    model = pytorch.load_model(run)
    sample = [reference.pieces for reference in manifest.references]
    try:
        with _silence():
            if exporter == "optimum":
                from surespan.export.with_optimum import write_graph
            else:
                from surespan.export.with_transformers import write_graph
            write_graph(model, sample, graph)
    except OSError:
        raise
    except Exception as error:  # Tracing an unsupported model can raise nearly anything.
        raise InputError(
            f"{exporter} cannot export this {model.config.model_type} model "
            f"({first_line(error)}). Try the other --exporter, or another encoder."
        ) from error


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Exporters print pages about their own internals. The gate is what judges their result."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
