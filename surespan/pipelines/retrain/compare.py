"""The compare stage: both models on the held-out data, each on the graph that a server takes."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.versions import Version
from surespan.backends.onnx import cuda
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.evaluate import evaluate, outcomes_of
from surespan.eval.report import render_report
from surespan.extractor import Extractor
from surespan.extras import library_versions
from surespan.io.files import atomic_file
from surespan.pipelines.retrain.candidate import CandidateModel
from surespan.pipelines.retrain.gates import Side, absolute_checks, relative_checks, shared_labels
from surespan.pipelines.retrain.inputs import Inputs, role_in
from surespan.pipelines.retrain.pages import REPORT, with_gates
from surespan.pipelines.retrain.recipe import Sections, Serving
from surespan.pipelines.retrain.summary import Comparison
from surespan.pipelines.retrain.workspace import Workspace, content_hash

logger = logging.getLogger(__name__)


def check_comparable(current: Version, inputs: Inputs, sections: Sections) -> None:
    """Before any long work. A model that cannot be opened is never taken for no model."""
    held_out, labels = inputs.corpora["held_out"], inputs.corpora["train"].labels
    old = _open_current(current, sections.serving)
    shared_labels(labels, old.labels, held_out, sections.gates, tag=current.tag)
    if role := role_in(current.folder, held_out):
        logger.warning(
            "%s was the %s data of %s, so the comparison favours that model.",
            held_out.name,
            role,
            current.tag,
        )


def compare(
    candidate: CandidateModel,
    current: Version | None,
    inputs: Inputs,
    sections: Sections,
    work: Workspace,
    *,
    progress: bool,
) -> Comparison:
    """Also writes the report."""
    held_out, report = inputs.corpora["held_out"], work.folder / REPORT
    stored = work.stage(
        "compare",
        lambda: _measure(candidate, current, held_out, sections, report, progress).model_dump(),
        inputs=[
            [content_hash(candidate.folder), candidate.failure],
            [current.tag, content_hash(current.folder)] if current else None,
            [inputs.hashes["held_out"], sections.model_dump(include={"gates", "serving"})],
            [library_versions(), cuda.find_gpus().problem is None],
        ],
        output=report,
    )
    return Comparison.model_validate(stored)


def _measure(
    candidate: CandidateModel,
    current: Version | None,
    held_out: Corpus,
    sections: Sections,
    report: Path,
    progress: bool,
) -> Comparison:
    new, gates = _open(candidate.folder, sections.serving), sections.gates
    evaluation = evaluate(new, held_out, progress=progress)
    ours = Side(evaluation.outcomes, new.thresholds())
    checks, shared, against = absolute_checks(gates, ours), None, None
    if current:
        old = _open_current(current, sections.serving)
        labels = shared_labels(new.labels, old.labels, held_out, gates, tag=current.tag)
        outcomes = outcomes_of(old, old.score(held_out.texts, progress=progress), held_out)
        ours, theirs = ours.within(labels), Side(outcomes, old.thresholds()).within(labels)
        checks |= relative_checks(gates, ours, theirs, held_out.document_numbers())
        shared = {"labels": labels, **asdict(ours.outcomes.scores())}
        against = {"tag": current.tag, **_graph(old), **asdict(theirs.outcomes.scores())}
    comparison = Comparison(
        candidate={**evaluation.as_dict(), **_graph(new)},
        current=against,
        shared=shared,
        gates=checks,
        failures=[candidate.failure] if candidate.failure else [],
    ).with_failed_gates()
    with atomic_file(report) as stream:
        stream.write(with_gates(render_report(evaluation), comparison))
    return comparison


def _graph(extractor: Extractor) -> dict[str, Any]:
    backend = extractor.backend
    return {"model": extractor.model_id, "graph": backend.precision, "provider": backend.provider}


def _open(folder: Path, serving: Serving) -> Extractor:
    """A model from before the recipe named a precision is served on a graph that it has."""
    precision = serving.precision if serving.precision in read_manifest(folder).graphs else "auto"
    return Extractor.load(folder, device=serving.device, precision=precision)


def _open_current(current: Version, serving: Serving) -> Extractor:
    try:
        return _open(current.folder, serving)
    except (InputError, FileNotFoundError) as error:
        raise InputError(
            f"cannot compare with {current.tag}: {str(error).rstrip('.')}. Go back to a sound "
            "version with `surespan rollback`, or choose another `store`."
        ) from None
