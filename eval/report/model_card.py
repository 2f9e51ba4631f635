"""The model card that is stored with a retrained model. Names that come from users stay text."""

from collections.abc import Mapping, Sequence

from surespan.artifacts.manifest import Manifest
from surespan.eval.gates import SCORE_HEADS, GateResults, score_cells
from surespan.formatting import as_text, markdown_table
from surespan.records import Fingerprint


def model_card(
    name: str, manifest: Manifest, comparison: GateResults, held_out: Fingerprint
) -> str:
    """Write a model card as Markdown. As it travels with the model, it quotes no data and no path.

    Args:
        name: The model's name in the store.
        manifest: That of a trained model.
        comparison: Its gates and figures.
        held_out: The data that those were measured on.
    """
    figures = comparison.candidate
    label_rows = [["label", *SCORE_HEADS]]
    for label, scores in figures["labels"].items():
        label_rows.append([label, *score_cells(scores)])
    data_rows = [["role", "examples", "entities", "fingerprint"]]
    for role, corpus in {**manifest.data, "held out": held_out}.items():
        data_rows.append([role, str(corpus.examples), str(corpus.entities), corpus.sha256[:16]])
    parts = [
        f"# {as_text(name)}",
        "A named-entity model that gives each entity its chance of being exactly right.",
        _table(_fact_rows(manifest, comparison)),
        f"## {comparison.heading()}",
        f"On the held-out data, in points out of 100, run on {figures['provider']}.",
        _table(comparison.gate_rows()),
        _table(comparison.figure_rows()),
        _table(label_rows),
        "## Data",
        _table(data_rows),
        "## Limits",
        "The figures, the confidences and any thresholds hold only for text like this data. A "
        "model can reveal names that it was trained on.",
    ]
    return "\n\n".join(parts) + "\n"


def _fact_rows(manifest: Manifest, comparison: GateResults) -> list[list[str]]:
    training = manifest.training
    assert training is not None
    base_model = manifest.base_model.name
    if manifest.base_model.revision:
        base_model += f", revision {manifest.base_model.revision}"
    rows = [
        ["fact", "value"],
        ["model id", comparison.candidate["model"]],
        ["labels", ", ".join(manifest.labels)],
        ["base model", base_model],
        ["graphs", ", ".join(manifest.graphs) or "none, as it was not exported"],
        ["calibration", manifest.calibration.method],
        ["thresholds", _pairs(comparison.candidate["thresholds"]) or "none"],
        ["epoch kept", f"{training.best_epoch} of {len(training.epochs)}"],
        ["training", _pairs(training.config)],
        ["libraries", _pairs(manifest.libraries)],
    ]
    if cascade := manifest.cascade:
        student = f"{cascade.student.name}, which hands on {cascade.teacher_share:.0%}"
        rows.append(["student", student])
    return rows


def _pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {value}" for key, value in values.items() if value not in (None, []))


def _table(rows: Sequence[Sequence[str]]) -> str:
    escaped = []
    for row in rows:
        escaped.append([as_text(cell) for cell in row])
    return markdown_table(escaped)
