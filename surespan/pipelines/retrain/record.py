"""What MLflow is told of a retraining."""

from pathlib import Path
from typing import TYPE_CHECKING

from surespan.artifacts.folder import read_manifest
from surespan.pipelines.retrain.inputs import Inputs
from surespan.pipelines.retrain.recipe import Sections
from surespan.training.tracking import Tracked

if TYPE_CHECKING:
    from surespan.pipelines.retrain.run import RetrainSummary


def record_inputs(tracked: Tracked, sections: Sections, inputs: Inputs) -> None:
    """Log the recipe's sections, and each corpus's fingerprint."""
    # A database's URL may hold a password.
    tracked.params(sections.model_dump(mode="json", exclude={"tune": {"storage"}}))
    for role, corpus in inputs.corpora.items():
        tracked.data(corpus.fingerprints(role))


def record_result(tracked: Tracked, summary: "RetrainSummary", candidate: Path) -> None:
    """Log a candidate's figures, each check and the outcome. A refusal fails the run."""
    tracked.model(read_manifest(candidate))
    if summary.best_trial:
        tracked.params(summary.best_trial["values"], "tuned.")
    tracked.scores("held_out", summary.candidate)
    if summary.current:
        tracked.scores("current", summary.current)
        tracked.tags({"current": summary.current["tag"]})
    for precision, result in summary.parity.items():
        tracked.checks(f"parity.{precision}", result.checks)
    tracked.checks("gate", summary.gates)
    tracked.tags(
        {
            "outcome": summary.outcome,
            "verdict": summary.verdict(),
            "model": summary.candidate["model"],
            "latest": summary.latest or "none",
        }
    )
    if summary.failures:
        tracked.status = "FAILED"
