"""Model cards, which travel with a model and so quote no data and no path. Names stay text."""

from collections.abc import Mapping, Sequence

import yaml

from surespan.artifacts.manifest import Manifest
from surespan.eval.gates import SCORE_HEADS, GateResults, score_cells
from surespan.formatting import as_text, markdown_table, points
from surespan.records import Fingerprint

_SUMMARY = "A named-entity model that gives each entity its chance of being exactly right."
_USAGE = """```python
from surespan import Extractor

[entities] = Extractor.load("{repo}").extract(["Your text."])
```"""


def model_card(
    name: str, manifest: Manifest, comparison: GateResults, held_out: Fingerprint
) -> str:
    """Write the card that is stored with a retrained model, as Markdown.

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
    parts = [
        f"# {as_text(name)}",
        _SUMMARY,
        _table(_fact_rows(manifest, [figures["model"]])),
        f"## {comparison.heading()}",
        f"On the held-out data, in points out of 100, run on {figures['provider']}.",
        _table(comparison.gate_rows()),
        _table(comparison.figure_rows()),
        _table(label_rows),
        *_data_and_limits({**manifest.data, "held out": held_out}),
    ]
    return "\n\n".join(parts) + "\n"


def hub_card(repo: str, manifest: Manifest) -> str:
    """Write the README of a repository on the Hugging Face hub, from a manifest alone."""
    tags = ["surespan", "named-entity-recognition"]
    if manifest.graphs:
        tags.append("onnx")
    metadata: dict[str, object] = {
        "library_name": "surespan",
        "pipeline_tag": "token-classification",
        "tags": tags,
    }
    # The hub refuses a base model that it does not have.
    if manifest.base_model.revision:
        metadata["base_model"] = manifest.base_model.name
    ids = []
    for precision in manifest.graphs or ["fp32"]:
        ids.append(f"{manifest.model_id(precision)} in {precision}")
    parts = [
        f"---\n{yaml.safe_dump(metadata)}---",
        f"# {as_text(repo)}",
        _SUMMARY,
        _USAGE.format(repo=repo),
        _table(_fact_rows(manifest, ids)),
        *_figures(manifest),
        *_data_and_limits(manifest.data),
    ]
    return "\n\n".join(parts) + "\n"


def _figures(manifest: Manifest) -> list[str]:
    """Give the figures that a manifest holds: those on dev, and each graph's parity."""
    parts = []
    if training := manifest.training:
        rows = [["on the dev set", "points out of 100"], ["F1", points(training.best.dev_f1)]]
        rows.append(["ECE before calibration", points(training.best.dev_ece)])
        for label, f1 in training.new_label_f1.items():
            rows.append([f"F1 of the new label {label}", points(f1)])
        if training.taught_labels:
            rows.append(["agreement with the base model on its labels", points(training.agreement)])
        parts += [
            "## Figures",
            "The dev set chose the epoch, so it flatters the model.",
            _table(rows),
        ]
    if manifest.parity:
        rows = [["graph", "entities", "result"]]
        for precision, parity in manifest.parity.items():
            result = "passed" if parity.passed else f"left out: {parity.failures()}"
            rows.append([precision, str(parity.entities), result])
        parts += ["## Parity with PyTorch", _table(rows)]
    return parts


def _data_and_limits(data: Mapping[str, Fingerprint]) -> list[str]:
    rows = [["role", "examples", "entities", "fingerprint"]]
    for role, corpus in data.items():
        rows.append([role, str(corpus.examples), str(corpus.entities), corpus.sha256[:16]])
    return [
        "## Data",
        _table(rows),
        "## Limits",
        "The figures, the confidences and any thresholds hold only for text like this data. A "
        "model can reveal names that it was trained on.",
    ]


def _fact_rows(manifest: Manifest, ids: Sequence[str]) -> list[list[str]]:
    base_model = manifest.base_model.name
    if manifest.base_model.revision:
        base_model += f", revision {manifest.base_model.revision}"
    calibration = manifest.calibration
    rows = [
        ["fact", "value"],
        ["model id", ", ".join(ids)],
        ["labels", ", ".join(manifest.labels)],
        ["base model", base_model],
        ["graphs", ", ".join(manifest.graphs) or "none, as it was not exported"],
        ["calibration", calibration.method if manifest.is_calibrated else "uncalibrated"],
        ["thresholds", _pairs(manifest.thresholds) or "none"],
    ]
    if training := manifest.training:
        rows.append(["epoch kept", f"{training.best_epoch} of {len(training.epochs)}"])
        rows.append(["training", _pairs(training.config)])
    rows.append(["libraries", _pairs(manifest.libraries)])
    if cascade := manifest.cascade:
        student = f"{cascade.student.name}, which hands on {cascade.teacher_share:.0%}"
        rows.append(["student", student])
    if manifest.exits:
        rows.append(["exits", f"after layers {', '.join(map(str, manifest.exits))}"])
    return rows


def _pairs(values: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {value}" for key, value in values.items() if value not in (None, []))


def _table(rows: Sequence[Sequence[str]]) -> str:
    escaped = []
    for row in rows:
        escaped.append([as_text(cell) for cell in row])
    return markdown_table(escaped)
