"""Filling the report's template. Jinja escapes every value, so that users' text stays text."""

import base64
from dataclasses import dataclass
from pathlib import Path

import jinja2
import regex

from surespan.eval.evaluate import Evaluation
from surespan.eval.gates import GateResults
from surespan.eval.metrics import METRICS
from surespan.eval.mistakes import Mistake, confusions, count_kinds, find_mistakes
from surespan.eval.report.charts import reliability_diagram, threshold_chart
from surespan.formatting import points, printable
from surespan.spans import Entity

_SHOWN_MISTAKES = 30
_CONTEXT = 100
_UNPRINTABLE = regex.compile(r"(?![\t\n\r])[\p{Cs}\p{Cc}]")


@dataclass(frozen=True)
class _Excerpt:
    kind: str
    before: str
    entity: Entity
    after: str
    gold: list[tuple[str, str]]


def render_report(evaluation: Evaluation, comparison: GateResults | None = None) -> str:
    """Return an evaluation as an HTML page.

    Args:
        evaluation: What `evaluate` returned.
        comparison: The gates of a retraining, which go at the top.
    """
    examples = evaluation.corpus.examples
    mistakes = find_mistakes(evaluation.entities, examples)
    wrong = [(mistake, mistake.entity) for mistake in mistakes if mistake.entity]
    wrong.sort(key=lambda pair: -pair[1].confidence)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(points=points, printable=printable)
    page = environment.get_template("report.html").render(
        result=evaluation,
        comparison=comparison,
        data_name=Path(evaluation.corpus.name).name,
        metrics=METRICS,
        reliability=_data_url(reliability_diagram(evaluation)),
        thresholds=_data_url(threshold_chart(evaluation)),
        confusions=confusions(evaluation.entities, examples),
        kinds=count_kinds(mistakes),
        excerpts=[_excerpt(*pair) for pair in wrong[:_SHOWN_MISTAKES]],
    )
    return _UNPRINTABLE.sub("\ufffd", page)


def _excerpt(mistake: Mistake, entity: Entity) -> _Excerpt:
    text, start, end = mistake.text, max(0, entity.start - _CONTEXT), entity.end + _CONTEXT
    return _Excerpt(
        kind=mistake.kind,
        before="…" * (start > 0) + text[start : entity.start],
        entity=entity,
        after=text[entity.end : end] + "…" * (end < len(text)),
        gold=[(text[span.start : span.end], span.label) for span in mistake.gold],
    )


def _data_url(svg: str) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
