"""Building a bundle beside its target, and putting it in place only if it passes the gate."""

import contextlib
import io
import logging
import warnings
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from surespan.artifacts.folder import atomic_artifact, copy_files, read_manifest, write_manifest
from surespan.artifacts.history import Parity
from surespan.artifacts.lineage import same_job
from surespan.artifacts.locate import Location, locate
from surespan.artifacts.manifest import PRECISIONS, Manifest
from surespan.artifacts.stages import StageSpec, single_stage
from surespan.backends import pytorch
from surespan.backends.base import Device
from surespan.corpus import Corpus
from surespan.errors import GateError, InputError, whole_message
from surespan.export.exporters import Exporter
from surespan.export.limits import FEWEST_ENTITIES, FEWEST_TO_DECIDE, lacks_only_data, why_it_failed
from surespan.export.mixed import split_for_choosing, write_mixed
from surespan.export.parity import ParityGate
from surespan.export.precisions import write_fp16, write_int8
from surespan.export.precisions.int8 import Fitting
from surespan.export.precisions.sensitivity import input_moments
from surespan.export.stages import mark_exits, write_stages
from surespan.extractor import Extractor
from surespan.extras import library_versions

logger = logging.getLogger(__name__)

GRAPHS = {"fp32": "model.onnx", "fp16": "model.fp16.onnx", "int8": "model.int8.onnx"}


def build_bundle(
    run: Location,
    original: Extractor,
    corpus: Corpus,
    out: Path,
    *,
    precisions: Collection[str] | None,
    exporter: Exporter,
    device: Device,
    overwrite: bool = False,
    progress: bool = False,
) -> Manifest:
    """Export a run, gate each precision, and write the bundle.

    Args:
        run, original: The run's folder, and the same model loaded on PyTorch.
        corpus, device: The labelled text that the gate runs the graphs on, and where.
        out: The bundle's folder.
        precisions: Those that must pass, as fp32 must. With None, each is kept if it passes.
        exporter: The library that traces the model.
        overwrite: Replace a model in `out` that is not from the same weights or training.
        progress: Whether to show bars on a terminal.

    Raises:
        GateError: If a precision that must pass fails. `out` is then left as it was.
    """
    wanted = list(PRECISIONS)
    if precisions is not None:
        wanted = [name for name in PRECISIONS if name == "fp32" or name in precisions]
    earlier = same_job(original.manifest)
    with atomic_artifact(out, "bundle", replaces=earlier, overwrite=overwrite) as draft:
        logger.info("Exporting with %s.", exporter)
        manifest = write_draft(run, original.manifest, draft, precisions=wanted, exporter=exporter)

        gate = ParityGate(original, corpus, progress=progress)
        results = {}
        for precision in wanted:
            logger.info("Comparing the %s graph with PyTorch on %s.", precision, corpus.name)
            result = gate.check(locate(draft), precision, device=device)
            if precision == "int8" and _is_worth_mixing(result):
                manifest, result = _try_mixed(draft, manifest, original, corpus, result, progress)
            results[precision] = result
            if result.passed:
                _require_entities(result, corpus, out)
                continue
            failed = why_it_failed(precision, result)
            if precision == "fp32":
                raise GateError(f"{failed}. {out} was not written. Try the other --exporter.")
            if precisions is not None:
                raise GateError(f"{failed}. {out} was not written. Leave {precision} out.")
            logger.warning("Left out: %s.", failed)
        return _without_failed(draft, manifest, results)


def write_draft(
    run: Location, manifest: Manifest, draft: Path, *, precisions: list[str], exporter: Exporter
) -> Manifest:
    """Write a whole bundle into the empty folder `draft`, with no results of a gate yet."""
    graphs = {precision: _graph_files(manifest, precision) for precision in precisions}
    exits = None
    for stage in reversed(_networks(manifest)):
        fp32 = draft / graphs["fp32"][stage.graph]
        # A second copy: exporters patch it, and the gate must compare with an untouched one.
        _write_graph(pytorch.load_stage(run, stage), manifest, exporter, fp32)
        if manifest.exits:
            model = pytorch.load_model(run)
            exits = pytorch.Exits.load(run, model, manifest.exits)
            mark_exits(fp32, model, manifest.exits, manifest.references[1].pieces)
        if "fp16" in precisions:
            write_fp16(fp32, draft / graphs["fp16"][stage.graph])
        if "int8" in precisions:
            # The features that matter are large for every piece, so a few rows show them.
            moments = input_moments(fp32, [reference.pieces for reference in manifest.references])
            write_int8(fp32, draft / graphs["int8"][stage.graph], Fitting(moments))
    # The config and every tokenizer file, so that other libraries can open the bundle too.
    copied = [name for name in manifest.files if ".safetensors" not in name]
    copy_files(copied, run.folder, draft)
    manifest = manifest.changed(
        kind="bundle", exporter=exporter, graphs=graphs, libraries=library_versions()
    )
    if exits:
        for precision in precisions:
            _cut(draft, manifest, precision, exits)
    write_manifest(draft, manifest)
    return manifest


def _networks(manifest: Manifest) -> list[StageSpec]:
    """List what is exported whole: any student, and the model, which exits are then cut from."""
    return single_stage(manifest.head) if manifest.exits else manifest.stages


def _graph_files(manifest: Manifest, precision: str) -> dict[str, str]:
    """Name each graph's file. The whole model has the name that other libraries look for."""
    files = {}
    for stage in manifest.stages:
        files[stage.graph] = GRAPHS[precision].replace("model", stage.graph)
    return files | {manifest.head: GRAPHS[precision]}


def _cut(draft: Path, manifest: Manifest, precision: str, exits: pytorch.Exits) -> None:
    graphs = manifest.graphs[precision]
    files = [draft / graphs[stage.graph] for stage in manifest.stages]
    write_stages(draft / graphs[manifest.head], files, exits)


def _require_entities(passed: Parity, corpus: Corpus, out: Path) -> None:
    if corpus.labels and not passed.entities:
        raise GateError(
            f"the model finds no entity in {corpus.name}, which has "
            f"{corpus.labels.total()}, so {out} was not written. Train it for more "
            "--epochs or on more data."
        )


def copy_without(bundle: Path, failed: Mapping[str, Parity], out: Path) -> None:
    """Write `bundle` to `out`, without the graphs that have since `failed` on other data."""
    manifest = read_manifest(bundle)
    with atomic_artifact(out, "bundle", overwrite=True) as draft:
        copy_files(manifest.files, bundle, draft)
        _without_failed(draft, manifest, {**manifest.parity, **failed})


def _without_failed(draft: Path, manifest: Manifest, results: dict[str, Parity]) -> Manifest:
    """Record the results in `draft`, and delete each graph that did not pass."""
    passed = {}
    for precision, result in results.items():
        if result.passed and precision in manifest.graphs:
            passed[precision] = manifest.graphs[precision]
            continue
        for path in draft.glob(f"*.{precision}.onnx*"):
            path.unlink()
    if "int8" not in passed:
        manifest = manifest.changed(fp32_layers={})
    return write_manifest(draft, manifest.changed(graphs=passed, parity=results))


def _is_worth_mixing(result: Parity) -> bool:
    """Tell whether an int8 graph failed, on data that could show a better one to be good."""
    if result.passed:
        return False
    if lacks_only_data(result):
        return result.entities >= FEWEST_TO_DECIDE
    return result.entities >= FEWEST_ENTITIES


def _try_mixed(
    draft: Path,
    manifest: Manifest,
    original: Extractor,
    corpus: Corpus,
    failed: Parity,
    progress: bool,
) -> tuple[Manifest, Parity]:
    """Keep the worst layers in fp32, and gate that on the texts which did not choose them."""
    rows, rest = split_for_choosing(original, corpus)
    if not rows:
        logger.info("%s has too few sentences to choose layers to keep in fp32.", corpus.name)
        return manifest, failed
    logger.info("With every layer in int8, %s. Looking for those that hurt.", failed.failures())
    networks = [stage.graph for stage in _networks(manifest)]
    manifest = manifest.changed(fp32_layers=write_mixed(draft, manifest.graphs, networks, rows))
    if exits := pytorch.last_stage(original.backend).exits:
        _cut(draft, manifest, "int8", exits)
    write_manifest(draft, manifest)
    gate = ParityGate(original, rest, progress=progress)
    return manifest, gate.check(locate(draft), "int8", device="cpu")


def _write_graph(model: pytorch.Model, manifest: Manifest, exporter: Exporter, graph: Path) -> None:
    sample = [reference.pieces for reference in manifest.references]
    try:
        with _silence():
            # The two need different versions of transformers, so only one can be imported.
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
            f"({whole_message(error)}). Try the other --exporter, or another encoder."
        ) from error


@contextlib.contextmanager
def _silence() -> Iterator[None]:
    """Hide the pages that exporters print about their internals. The gate judges their result."""
    disabled = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
