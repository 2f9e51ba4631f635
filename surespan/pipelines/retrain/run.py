"""The stages in their order, and the verdict on the candidate."""

import json
import logging
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.history import Parity
from surespan.artifacts.promotion import CARD, Outcome, Promotion
from surespan.artifacts.store import Version, Versions, check_store_name
from surespan.artifacts.workspace import Stage, Workspace, content_hash
from surespan.errors import InputError
from surespan.eval.evaluate import evaluate
from surespan.eval.gates import GateResults, apply_gates, shared_labels
from surespan.eval.model_card import model_card
from surespan.export.exporters import require_exporter
from surespan.extractor import Extractor
from surespan.extras import library_versions, require
from surespan.io.access import allowed_mode
from surespan.io.files import check_writable, exclusive_lock, remove, write_text
from surespan.pipelines.retrain.candidate import CandidateBuilder, CandidateModel
from surespan.pipelines.retrain.inputs import Inputs, read_inputs, role_in
from surespan.pipelines.retrain.recipe import Recipe, Serving
from surespan.pipelines.retrain.record import record_inputs, record_result
from surespan.pipelines.train import require_one_process
from surespan.training.tracking import tracking

logger = logging.getLogger(__name__)

SUMMARY, REPORT, STAMPS = "summary.json", "report.html", ".stages"


class RetrainSummary(GateResults):
    """What a retraining did, as `summary.json`; the manual describes each field."""

    outcome: Outcome
    latest: str | None
    finished: str
    stages: dict[str, Stage]
    data: dict[str, Any]
    best_trial: dict[str, Any] | None
    parity: dict[str, Parity]

    def verdict(self) -> str:
        """Say in a sentence or two what came of the run."""
        if self.outcome == "promoted":
            return f"Promoted as {self.latest}.{self._slowdown()}"
        if self.outcome == "unchanged":
            return f"Nothing to do: this model is `latest` already, as {self.latest}."
        store = "the store has no version"
        if self.latest:
            store = f"`latest` is still {self.latest}"
        if self.outcome == "withdrawn":
            return f"This model was promoted before and then taken back, so {store}."
        return f"the candidate is refused, and {store}: {' '.join(self.failures)}"

    def _slowdown(self) -> str:
        if not self.current or self.candidate["graph"] != "fp32" or self.current["graph"] == "fp32":
            return ""
        graph = self.current["graph"]
        return (
            f" It is served in fp32, which is slower than the {graph} of {self.current['tag']}. "
            f"With `export.precision: {graph}`, only a model that passes in {graph} is promoted."
        )


def retrain(recipe: Recipe, *, progress: bool = False) -> RetrainSummary:
    """Make a candidate, judge it, and promote it if it passes. A refusal is a result, not an error.

    Args:
        recipe: From `read_pipeline`. After a kill, the same one goes on from the running stage.
        progress: Whether to show bars.
    """
    _check_setup(recipe)
    out = recipe.training.out
    versions = Versions(recipe.sections.store)
    work = Workspace(out / STAMPS)
    check_writable(versions.folder / "latest")
    busy = f"another `surespan retrain` is at work in {out}. Wait for it to end."
    with (
        exclusive_lock(work.folder / "lock", busy=busy),
        tracking(recipe.training, recipe.sections.store) as tracked,
    ):
        for draft in list(out.rglob(".*.draft-*")):
            remove(draft)
        with work.running("inspect"):
            inputs = read_inputs(recipe)
            _check_comparable(versions.latest(), inputs, recipe)
            inputs.write_copies()
        record_inputs(tracked, recipe.sections, inputs)
        # An earlier run's verdict must not pass for this one's.
        remove(out / SUMMARY)
        remove(out / CARD)
        candidate = CandidateBuilder(recipe, inputs, work, tracked, progress=progress).build()
        comparison, outcome, latest = _judge_and_promote(candidate, inputs, recipe, work, progress)
        summary = RetrainSummary(
            **dict(comparison),
            outcome=outcome,
            latest=latest.tag if latest else None,
            finished=datetime.now(UTC).isoformat(timespec="seconds"),
            stages=work.stages,
            data={**inputs.audit.as_dict(), "dropped_overlap": inputs.dropped},
            best_trial=candidate.best_trial,
            parity=candidate.parity,
        )
        write_text(out / SUMMARY, json.dumps(summary.model_dump(), indent=2), sources=inputs.files)
        record_result(tracked, summary, candidate.folder)
        for name in (REPORT, CARD, SUMMARY):
            tracked.file(out / name)
    return summary


def _judge_and_promote(
    candidate: CandidateModel, inputs: Inputs, recipe: Recipe, work: Workspace, progress: bool
) -> tuple[GateResults, Outcome, Version | None]:
    """Compare and promote, again if `latest` moves in between. Also return `latest` afterwards."""
    name = recipe.sections.store
    versions = Versions(name)
    by_graphs = recipe.sections.export.graphs is not None
    promotion = Promotion(versions, candidate.folder, work, by_graphs=by_graphs)
    held_out = inputs.corpora["held_out"].fingerprint()
    while True:
        plan = promotion.plan()
        judged = replace(candidate, folder=promotion.judged(plan))
        comparison = _judge(judged, plan.baseline, inputs, recipe, work, progress)
        card = model_card(name, promotion.manifest, comparison, held_out)
        write_text(recipe.training.out / CARD, card)
        if comparison.failures:
            return comparison, "refused", versions.latest()
        if latest := promotion.apply(plan, card):
            return comparison, plan.outcome, latest
        logger.warning("%s:latest has changed during the comparison.", name)


def _check_setup(recipe: Recipe) -> None:
    require_one_process("retrain", "Start it by itself.")
    require("torch", "matplotlib", "jinja2", "optuna", extra="train", purpose="retraining")
    require(*recipe.training.report_to, extra=None, purpose="report_to")
    require_exporter("transformers")
    check_store_name(recipe.sections.store)

    from surespan.backends.onnx.choice import check_device

    check_device(recipe.sections.serving.device)
    out = recipe.training.out
    check_writable(out / STAMPS)
    # Stages replace what they find.
    names = {path.name for path in out.glob("*")}
    if names - {"lost+found"} and STAMPS not in names:
        raise InputError(
            f"{out} holds files that `surespan retrain` did not write "
            f"({', '.join(sorted(names)[:3])}). Give it a new folder as `out`."
        )


def _check_comparable(current: Version | None, inputs: Inputs, recipe: Recipe) -> None:
    """Fail before any long work. A model that cannot be opened is never taken for no model."""
    if current is None:
        return
    held_out = inputs.corpora["held_out"]
    labels = {*inputs.start.labels, *inputs.corpora["train"].labels}
    tag, old = _open_version(current, recipe.sections.serving)
    shared_labels(labels, old.labels, held_out, recipe.sections.gates, tag=tag)
    if role := role_in(current.folder, held_out):
        warning = "%s was the %s data of %s, so the comparison favours that model."
        logger.warning(warning, held_out.name, role, tag)


def _judge(
    candidate: CandidateModel,
    baseline: Version | None,
    inputs: Inputs,
    recipe: Recipe,
    work: Workspace,
    progress: bool,
) -> GateResults:
    """Run the stage "compare": both models on the held-out data. It also writes the report."""
    # Here, as they need [train] or ONNX Runtime, which `rollback` does without.
    from surespan.backends.onnx.choice import count_gpus
    from surespan.eval.report import render_report

    sections = recipe.sections
    report = recipe.training.out / REPORT
    quoted = inputs.corpora["held_out"].files

    def make() -> dict[str, Any]:
        new = _open(candidate.folder, sections.serving)
        old = None
        if baseline:
            old = _open_version(baseline, sections.serving)
        evaluation = evaluate(new, inputs.corpora["held_out"], progress=progress)
        comparison = apply_gates(evaluation, new, old, sections.gates, progress=progress)
        failures = []
        if candidate.failure:
            failures.append(candidate.failure)
        comparison = comparison.model_copy(update={"failures": failures}).with_failed_gates()
        write_text(report, render_report(evaluation, comparison), sources=quoted)
        return comparison.model_dump()

    of_baseline = None
    if baseline:
        of_baseline = [baseline.tag, content_hash(baseline.folder)]
    depends_on = [
        [content_hash(candidate.folder), candidate.failure],
        of_baseline,
        [inputs.hashes["held_out"], sections.model_dump(include={"gates", "serving"})],
        [library_versions(), count_gpus(sections.serving.device) > 0],
        allowed_mode(report, quoted),
    ]
    return GateResults.model_validate(work.stage("compare", make, inputs=depends_on, output=report))


def _open(folder: Path, serving: Serving) -> Extractor:
    """Open a model as a server would. One that lacks the recipe's precision runs another."""
    precision = serving.precision
    if precision not in read_manifest(folder).graphs:
        precision = "auto"
    return Extractor.load(folder, device=serving.device, precision=precision)


def _open_version(version: Version, serving: Serving) -> tuple[str, Extractor]:
    try:
        return version.tag, _open(version.folder, serving)
    except (InputError, FileNotFoundError) as error:
        raise InputError(
            f"cannot compare with {version.tag}: {str(error).rstrip('.')}. Go back to a sound "
            "version with `surespan rollback`, or choose another `store`."
        ) from None
