"""Filling the report's template. Jinja escapes every value, so that users' text stays text."""

import base64
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2

from surespan.eval.evaluate import Evaluation
from surespan.eval.gates import GateResults
from surespan.eval.mistakes import Mistake, confusions, count_kinds, find_mistakes
from surespan.eval.operating_points import threshold_choices
from surespan.eval.report.charts import reliability_diagram, threshold_chart
from surespan.formatting import counted, points, printable
from surespan.highlight import UNPRINTABLE, highlighted
from surespan.io.outputs import marked
from surespan.spans import Entity, Span

REPORT = marked("a report", rb"(?s)\A\s*<!doctype html>.{,500}<title>surespan: ")
_SHOWN_MISTAKES = 30
_CONTEXT = 100
# Each metric's name and meaning.
_METRICS = {
    "f1": ("F1", "precision and recall in one figure. Higher is better"),
    "precision": ("precision", "the share of predicted entities whose label and edges are right"),
    "recall": ("recall", "the share of gold entities that were found exactly"),
    "ece": ("ECE", "the mean gap between confidence and the share that is right. Lower is better"),
    "mce": ("MCE", "the largest such gap in ten bands of confidence, however few entities it has"),
    "auprc": ("AUPRC", "how well confidence ranks right entities above wrong. Higher is better"),
    "brier": ("Brier", "the mean squared error of the confidence. Lower is better"),
}


@dataclass(frozen=True)
class _Excerpt:
    """A predicted or a missed span in its text, and the gold spans that it touches."""

    kind: str
    label: str
    entity: Entity | None
    before: str
    marked: str
    after: str
    gold: list[tuple[str, str]]

    def __html__(self) -> str:
        start = len(self.before)
        text = self.before + self.marked + self.after
        return highlighted(text, [(start, start + len(self.marked), "")])


def render_report(evaluation: Evaluation, comparison: GateResults | None = None) -> str:
    """Return an evaluation as an HTML page.

    Args:
        evaluation: What `evaluate` returned.
        comparison: The gates of a retraining, which go at the top.
    """
    examples = evaluation.corpus.examples
    mistakes = find_mistakes(evaluation.entities, examples)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(counted=counted, points=points, printable=printable)
    page = environment.get_template("report.html").render(
        result=evaluation,
        comparison=comparison,
        data_name=Path(evaluation.corpus.name).name,
        metrics=_METRICS,
        reliability=_data_url(reliability_diagram(evaluation)),
        thresholds=_data_url(threshold_chart(evaluation)),
        confusions=confusions(evaluation.entities, examples),
        kinds=count_kinds(mistakes),
        weakest=_weakest_label(evaluation),
        choices=threshold_choices(evaluation.outcomes, evaluation.scores.labels),
        wrong=_most_confident(mistakes),
        shown=_SHOWN_MISTAKES,
        missed=_most_missed(mistakes),
    )
    return UNPRINTABLE.sub("\ufffd", page)


def _weakest_label(evaluation: Evaluation) -> str | None:
    """Return the label with the lowest F1, if several have gold entities."""
    f1 = {}
    for label, scores in evaluation.scores.labels.items():
        if scores.gold:
            f1[label] = scores.f1 or 0
    if len(f1) < 2:
        return None
    return min(f1, key=lambda label: f1[label])


def _most_confident(mistakes: list[Mistake]) -> list[_Excerpt]:
    """Return the wrong entities that have the highest confidence, in that order."""
    wrong = [(mistake, mistake.entity) for mistake in mistakes if mistake.entity]
    wrong.sort(key=lambda pair: -pair[1].confidence)
    return [_excerpt(mistake, entity.span) for mistake, entity in wrong[:_SHOWN_MISTAKES]]


def _most_missed(mistakes: list[Mistake]) -> list[tuple[_Excerpt, int]]:
    """Return an example of each missed name, with how often it was missed, the most often first."""
    by_name = defaultdict(list)
    for mistake in mistakes:
        if mistake.kind == "missed":
            excerpt = _excerpt(mistake, mistake.gold[0])
            by_name[excerpt.marked, excerpt.label].append(excerpt)
    commonest = sorted(by_name.values(), key=len, reverse=True)[:_SHOWN_MISTAKES]
    return [(excerpts[0], len(excerpts)) for excerpts in commonest]


def _excerpt(mistake: Mistake, span: Span) -> _Excerpt:
    text = mistake.text
    start = max(0, span.start - _CONTEXT)
    end = span.end + _CONTEXT
    before = text[start : span.start]
    if start > 0:
        before = "…" + before
    after = text[span.end : end]
    if end < len(text):
        after += "…"
    return _Excerpt(
        kind=mistake.kind,
        label=span.label,
        entity=mistake.entity,
        before=before,
        marked=text[span.start : span.end],
        after=after,
        gold=[(text[gold.start : gold.end], gold.label) for gold in mistake.gold],
    )


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
