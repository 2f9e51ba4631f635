import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from surespan import Entity, Example, Span
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from surespan.eval.metrics import judge
from surespan.eval.mistakes import confusions, count_kinds, find_mistakes
from surespan.eval.operating_points import operating_points
from surespan.eval.report import charts, render_report
from tests.support import DEV, read_jsonl, write_jsonl
from tests.support.pages import Page

MARKUP = '<script>alert(1)</script><img src=x onerror="f()">{{7*7}}&amp;'


def test_mistakes_among_entities_that_overlap():
    gold = (Span(0, 9, "FAC"), Span(0, 9, "ORG"))
    found = [*gold, Span(0, 9, "PER"), Span(2, 4, "LOC")]
    pair = [[Entity("", s.label, s.start, s.end, 1) for s in found]], [Example("", gold)]
    assert [mistake.kind for mistake in find_mistakes(*pair)] == ["spurious"] * 2
    assert set(confusions(*pair)) == {("FAC", "FAC"), ("ORG", "ORG"), (None, "PER"), (None, "LOC")}


def test_mistakes_by_kind_and_confusions():
    gold = (Span(0, 1, "PER"), Span(2, 3, "PER"), Span(4, 7, "LOC"), Span(8, 9, "ORG"))
    found = [Span(0, 1, "PER"), Span(2, 3, "ORG"), Span(4, 5, "LOC"), Span(10, 11, "LOC")]
    pair = [[Entity("", s.label, s.start, s.end, 1) for s in found]], [Example("", gold)]
    kinds = count_kinds(find_mistakes(*pair))
    assert kinds == {"type": 1, "boundary": 1, "missed": 1, "spurious": 1}
    assert confusions(*pair) == {
        ("PER", "PER"): 1,
        ("PER", "ORG"): 1,
        ("LOC", None): 1,
        ("ORG", None): 1,
        (None, "LOC"): 2,
    }


def test_the_page_stands_alone_and_users_text_stays_text(cli, bundle, tmp_path):
    records = [
        {"text": f"{r['text']}\n\n{MARKUP}\ud800", "entities": [], MARKUP: MARKUP}
        for r in read_jsonl(DEV)
    ]
    data = write_jsonl(tmp_path / "<b>.jsonl", records)
    report, diagram = tmp_path / "report.html", tmp_path / "diagram.svg"
    outputs = ["--report", report, "--diagram", diagram, "--threshold", 0.5, "--by", MARKUP]
    assert cli("evaluate", bundle, "--data", data, *outputs).code == 0

    page = Page(report.read_text(encoding="utf-8"))
    assert not page.tags & {"script", "b", "link"}
    assert "mark" in page.tags
    assert "".join(page.texts).count(MARKUP) > 10
    assert "<b>.jsonl" in "".join(page.texts)
    charts = [re.fullmatch(r"data:image/svg\+xml;base64,(.*)", s)[1] for s in page.sources]
    reliability, _ = (base64.b64decode(chart).decode() for chart in charts)
    assert reliability == diagram.read_text(encoding="utf-8")
    assert ElementTree.fromstring(reliability).tag.endswith("svg")


@pytest.mark.parametrize("draw", [charts.reliability_diagram, charts.threshold_chart])
def test_a_legend_lies_outside_its_plot(draw, on_onnx, monkeypatch):
    monkeypatch.setattr(charts, "svg_of", lambda figure: figure)
    figure = draw(evaluate(on_onnx, read_corpus(DEV), threshold=0.5, resamples=0))
    figure.draw_without_rendering()
    legend = figure.axes[0].get_legend().get_window_extent()
    assert not legend.overlaps(figure.axes[0].get_window_extent())
    assert figure.bbox.contains(legend.x1, legend.y1)


@pytest.mark.parametrize("gold", [(), (Span(0, 3, "PER"),)])
def test_a_corpus_in_which_nothing_is_found_gets_a_page(on_onnx, gold):
    result = evaluate(on_onnx, Corpus("empty", [Example("the", gold)]))
    assert result.overall.predicted == 0
    assert "Errors by kind" in render_report(result)


@pytest.mark.parametrize("seed", range(5))
def test_each_threshold_is_the_lowest_to_meet_its_goal_and_gives_its_figures(seed):
    rng = np.random.default_rng(seed)
    found = [Entity("", "PER", n, n + 1, c) for n, c in enumerate(rng.random(200).round(4))]
    gold = [e.span for e in found if rng.random() < e.confidence] + [Span(900, 901, "PER")]
    outcomes = judge([found], [gold])
    at = {n / 1000: outcomes.at({"PER": n / 1000}).scores() for n in range(1000)}
    points = operating_points(outcomes)
    assert points["best F1"].f1 == max(scores.f1 for scores in at.values())
    for goal in (0.8, 0.9, 0.95):
        point = points[f"{goal:.0%} precision"]
        assert point.threshold == min(t for t in at if (at[t].precision or 0) >= goal)
        assert (point.precision, point.recall) == (
            at[point.threshold].precision,
            at[point.threshold].recall,
        )
    assert set(operating_points(judge([found], [[]])).values()) == {None}


def test_in_a_browser_it_names_the_weakest_label_and_the_missed_and_fits_a_phone(page, on_onnx):
    missed = Example("the " + "x" * 300, (Span(0, 3, "ORG"),))
    result = evaluate(
        on_onnx, Corpus("dev", [*read_corpus(DEV).examples, *[missed] * 200]), resamples=5
    )
    page.set_viewport_size({"width": 360, "height": 740})
    page.set_content(render_report(result))
    assert page.locator(".weakest th").all_inner_texts() == ["ORG weakest"]
    first = page.locator("#missed li").first
    assert (first.locator("mark").inner_text(), first.locator("small").inner_text()) == (
        "the",
        "missed 200 times",
    )
    assert re.fullmatch(r"\w+ at 0\.\d{3}", page.locator("#wrong strong").first.inner_text())
    assert page.locator(".choices").count() == 1 + len(result.scores.labels)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".choices").first.evaluate(
        "table => table.scrollWidth <= table.clientWidth"
    )
