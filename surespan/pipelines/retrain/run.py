"""The stages in their order."""

import json
import logging
from datetime import UTC, datetime

from surespan.artifacts.store import check_store_name
from surespan.artifacts.versions import Versions
from surespan.export.exporters import require_exporter
from surespan.extras import require
from surespan.io.files import atomic_file, check_writable
from surespan.pipelines.retrain.candidate import Builder, CandidateModel
from surespan.pipelines.retrain.inputs import Inputs, read_inputs
from surespan.pipelines.retrain.pages import CARD, model_card
from surespan.pipelines.retrain.promotion import Promotion
from surespan.pipelines.retrain.recipe import Recipe, Sections
from surespan.pipelines.retrain.summary import Summary
from surespan.pipelines.retrain.workspace import Workspace
from surespan.pipelines.train import require_one_process

logger = logging.getLogger(__name__)

SUMMARY = "summary.json"


def retrain(recipe: Recipe, *, progress: bool = False) -> Summary:
    """Make a candidate, judge it, and promote it if it passes. A refusal is a result, not an error.

    After a kill, the same call goes on from the stage that was running.
    """
    sections, work = recipe.sections, Workspace(recipe.training.out)
    _check_setting(sections)
    work.check()
    versions = Versions(sections.store)
    check_writable(versions.folder / "latest")

    from surespan.pipelines.retrain.compare import check_comparable

    with work.locked():
        with work.running("inspect"):
            inputs = read_inputs(recipe)
            if current := versions.latest():
                check_comparable(current, inputs, sections)
            inputs.write_copies()
        # An earlier run's verdict must not pass for this one's.
        for name in (SUMMARY, CARD):
            (work.folder / name).unlink(missing_ok=True)
        candidate = Builder(recipe, inputs, work, progress=progress).build()
        while not (summary := _decide(candidate, inputs, sections, versions, work, progress)):
            logger.warning("%s:latest has changed during the comparison.", sections.store)
        with atomic_file(work.folder / SUMMARY) as stream:
            json.dump(summary.model_dump(), stream, indent=2)
    return summary


def _check_setting(sections: Sections) -> None:
    require_one_process("retrain", "Start it by itself.")
    require("torch", "matplotlib", "jinja2", "optuna", extra="train", purpose="retraining")
    require_exporter("transformers")
    check_store_name(sections.store)

    from surespan.backends.onnx.choice import check_device

    check_device(sections.serving.device)


def _decide(
    candidate: CandidateModel,
    inputs: Inputs,
    sections: Sections,
    versions: Versions,
    work: Workspace,
    progress: bool,
) -> Summary | None:
    """None if someone else moved `latest` meanwhile, so that the verdict is about another model."""
    from surespan.pipelines.retrain.compare import compare

    promotion = Promotion(versions, candidate.folder, work)
    standing = promotion.standing()
    comparison = compare(candidate, standing.rival, inputs, sections, work, progress=progress)
    held_out = inputs.corpora["held_out"].fingerprint()
    card = model_card(sections.store, promotion.manifest, comparison, held_out)
    with atomic_file(work.folder / CARD) as stream:
        stream.write(card)
    if comparison.failures:
        latest = version.tag if (version := versions.latest()) else None
    elif not (latest := promotion.apply(standing, card)):
        return None
    return Summary(
        **dict(comparison),
        outcome="refused" if comparison.failures else standing.outcome,
        latest=latest,
        finished=datetime.now(UTC).isoformat(timespec="seconds"),
        stages=work.stages,
        data={**inputs.audit.as_dict(), "dropped_overlap": inputs.dropped},
        best_trial=candidate.best_trial,
        parity=candidate.parity,
    )
