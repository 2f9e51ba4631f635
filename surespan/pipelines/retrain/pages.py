"""The model card, and the gates' part of the report. Names that come from users stay text."""

import html
from collections.abc import Iterable, Sequence

from surespan.artifacts.manifest import Manifest
from surespan.formatting import as_text, markdown_table, printable
from surespan.pipelines.retrain.summary import SCORE_HEADS, Comparison, score_cells
from surespan.records import Fingerprint

REPORT = "report.html"
CARD = "model_card.md"


def with_gates(report: str, comparison: Comparison) -> str:
    """The evaluation's page, with the gates and the comparison at its top."""

    def table(rows: Sequence[Sequence[str]]) -> str:
        lines = []
        for number, row in enumerate(rows):
            tags = ["th", *["td" if number else "th"] * (len(row) - 1)]
            cells = (f"<{t}><bdi>{_html(c)}</bdi></{t}>" for t, c in zip(tags, row, strict=True))
            lines.append(f"<tr>{''.join(cells)}</tr>")
        return "\n".join(["<table>", *lines, "</table><br>"])

    section = [
        f"<h1>{_heading(comparison)}</h1>",
        *(f"<p>{_html(failure)}</p>" for failure in comparison.failures),
        table(comparison.gate_rows()),
        table(comparison.figure_rows()),
    ]
    head, body, rest = report.partition("<body>")
    return "\n".join([head + body, *section, rest])


def model_card(name: str, manifest: Manifest, comparison: Comparison, held_out: Fingerprint) -> str:
    """It travels with the model, so it holds no text of the data and no path."""
    assert manifest.training is not None
    base, figures, calibration = manifest.base_model, comparison.candidate, manifest.calibration
    facts = {
        "model id": figures["model"],
        "labels": ", ".join(manifest.labels),
        "base model": base.name + (f", revision {base.revision}" if base.revision else ""),
        "graphs": ", ".join(manifest.graphs) or "none, as it was not exported",
        "calibration": calibration.method,
        "thresholds": _pairs(figures["thresholds"].items()) or "none",
        "epoch kept": f"{manifest.training.best_epoch} of {len(manifest.training.epochs)}",
        "training": _pairs(manifest.training.config.items()),
        "libraries": _pairs(manifest.libraries.items()),
    }
    by_label = [[label, *score_cells(scores)] for label, scores in figures["labels"].items()]
    data = [
        [role, str(corpus.examples), str(corpus.entities), corpus.sha256[:16]]
        for role, corpus in {**manifest.data, "held out": held_out}.items()
    ]
    parts = [
        f"# {as_text(name)}",
        "A named-entity model that gives each entity its chance of being exactly right.",
        _table([["fact", "value"], *map(list, facts.items())]),
        f"## {_heading(comparison)}",
        f"On the held-out data, in points out of 100, run on {figures['provider']}.",
        _table(comparison.gate_rows()),
        _table(comparison.figure_rows()),
        _table([["label", *SCORE_HEADS], *by_label]),
        "## Data",
        _table([["role", "examples", "entities", "fingerprint"], *data]),
        "## Limits",
        "The figures, the confidences and any thresholds hold only for text like this data. A "
        "model can reveal names that it was trained on.",
    ]
    return "\n\n".join(parts) + "\n"


def _heading(comparison: Comparison) -> str:
    if not comparison.failures:
        return "Gates passed"
    own = all(check.passed for check in comparison.gates.values())
    return "Gates failed in calibration, export or parity" if own else "Gates failed"


def _pairs(pairs: Iterable[tuple[str, object]]) -> str:
    return ", ".join(f"{key} {value}" for key, value in pairs if value not in (None, []))


def _table(rows: Sequence[Sequence[str]]) -> str:
    return markdown_table([list(map(as_text, row)) for row in rows])


def _html(text: str) -> str:
    return html.escape(printable(text))
