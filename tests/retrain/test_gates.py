import numpy as np
import pytest
from markdown_it import MarkdownIt

from surespan import Entity, Span
from surespan.artifacts.folder import read_manifest
from surespan.corpus import read_corpus
from surespan.eval.evaluate import evaluate
from surespan.eval.gates import Gates, ModelOutcomes, absolute_checks, relative_checks
from surespan.eval.metrics import judge
from surespan.eval.model_card import model_card
from surespan.eval.report import render_report
from surespan.pipelines.retrain import read_pipeline
from tests.support import DEV, ROOT
from tests.support.outcomes import outcomes_with
from tests.support.pages import Page

LABELS = ["PER"] * 90 + ["LOC"] * 10


def side(found, *, confidence=1.0, thresholds=None):
    """Each of 100 examples has one entity, and the model finds those in `found` and no more."""
    predicted = [
        [Entity("x", label, 0, 1, confidence)] * (index in found)
        for index, label in enumerate(LABELS)
    ]
    outcomes = judge(predicted, [[Span(0, 1, label)] for label in LABELS])
    return ModelOutcomes(outcomes, thresholds or {}, has_precision_goal=bool(thresholds))


def failed(candidate, current=None, **limits):
    gates = Gates(**{"min_f1": 0, "max_ece": 1} | limits)
    checks = absolute_checks(gates, candidate)
    if current:
        checks |= relative_checks(
            gates, candidate, current, np.unique(candidate.outcomes.gold_example)
        )
    return {name: check.value for name, check in checks.items() if not check.passed}


def test_absolute_limits_bind_at_their_value():
    model = side(range(60), confidence=0.9)
    assert failed(model, min_f1=0.75, max_ece=0.1, min_recall=0.6, min_precision=1) == {}
    assert failed(model, min_f1=0.76, max_ece=0.09) == pytest.approx({"f1": 0.75, "ece": 0.1})


def test_what_cannot_be_measured_fails_the_candidate_only():
    nothing = side([])
    assert failed(nothing, min_precision=0) == {"ece": None, "precision": None}
    assert failed(nothing, side([0]), max_f1_drop=1) == {"ece": None, "ece_rise": None}
    assert failed(side([0]), nothing) == {}


def test_any_drop_fails_by_default_even_one_that_may_be_chance():
    assert failed(side(range(59)), side(range(60))) == pytest.approx({"f1_drop": 0.75 - 118 / 159})
    assert failed(side(range(60), confidence=0.98), side(range(60))) == pytest.approx(
        {"ece_rise": 0.02}
    )


def rivals(entities, *, gain, rise):
    """A candidate and a calibrated model with an F1 of 80. Each alone is right on 4% more."""
    place = (np.arange(entities) + 0.5) / entities
    right = (place < 0.76) | (place > 0.96 - gain)
    candidate = outcomes_with(np.full(entities, right.mean() + rise), right)
    current = outcomes_with(np.full(entities, 0.8), place < 0.8)
    return ModelOutcomes(candidate, {}), ModelOutcomes(current, {})


def test_a_clearly_better_model_is_not_refused_for_noise_in_its_ece():
    better = rivals(1_000, gain=0.037, rise=0.02)
    assert failed(*better) == {}
    paths = dict.fromkeys(("train", "held_out"), DEV)
    shipped = read_pipeline(ROOT / "recipes/pipelines/nightly.yaml", paths).sections.gates
    assert failed(*better, **dict(shipped)) == {}
    assert list(failed(*better, max_ece_rise=0.01)) == ["ece_rise"]
    assert list(failed(*better, confident=True)) == ["ece_rise"]
    assert list(failed(*rivals(1_000, gain=0.005, rise=0.02))) == ["ece_rise"]


@pytest.mark.parametrize(("entities", "rise"), [(10_000, 0.025), (1_000, 0.04), (100, 0.04)])
def test_a_clearly_worse_calibration_is_refused_whatever_the_gain(entities, rise):
    assert "ece_rise" in failed(*rivals(entities, gain=0.1, rise=rise))


def test_the_noise_in_a_small_samples_ece_does_not_hide_a_worse_calibration():
    rng, promoted = np.random.default_rng(0), []
    for _ in range(40):
        chance, luck = rng.beta(2.4, 0.6, 300), rng.random(300)
        current = ModelOutcomes(outcomes_with(chance, luck < chance), {})
        # 4 points more F1, and 8 points too sure.
        too_sure = outcomes_with(1 - 0.4 * (1 - chance), luck < 1 - 0.8 * (1 - chance))
        promoted.append(not failed(ModelOutcomes(too_sure, {}), current))
    assert np.mean(promoted) <= 0.1


def test_a_handful_of_entities_promotes_nothing_unless_the_recipe_sets_its_own_limits():
    even = rivals(25, gain=0, rise=0)
    assert failed(*even) == {"entities_compared": 25}
    assert failed(*even, max_f1_drop=0, max_ece_rise=0.01) == {}
    assert failed(*rivals(300, gain=0, rise=0)) == {}


def test_confident_asks_for_the_whole_interval():
    candidate, current = side(range(9, 70)), side(range(60))
    assert failed(candidate, current) == {}
    assert list(failed(candidate, current, confident=True)) == ["f1_drop"]
    assert failed(side(range(90)), current, confident=True) == {}


def test_a_rare_label_can_be_lost_behind_a_better_total():
    candidate, current = side(range(90)), side(range(50, 100))
    assert failed(candidate, current) == {}
    assert failed(candidate, current, max_label_f1_drop=0.1) == {"f1_drop of LOC": 1}


def test_thresholds_count_as_they_are_served():
    strict, lax = (side(range(100), confidence=0.9, thresholds={"PER": t}) for t in (0.95, 0.5))
    assert failed(strict, min_recall=0.5) == {"recall": 0.1}
    assert failed(strict, lax) == pytest.approx({"served_f1_drop": 1 - 20 / 110})


def test_a_first_precision_goal_is_not_held_to_the_f1_at_a_lowest_confidence(on_onnx):
    candidate = side(range(100), confidence=0.9, thresholds={"PER": 0.95})
    model = on_onnx.changed(lowest_confidence={"PER": 0.4})
    assert failed(candidate, ModelOutcomes.of(model, candidate.outcomes)) == {}


@pytest.fixture(scope="module")
def evaluation(on_onnx):
    return evaluate(on_onnx, read_corpus(DEV), resamples=10)


@pytest.mark.parametrize(
    "label", ["<img src=x>", r"a\|b | c", "[x](y) ![x](y)", "`*_x_*`", "&amp; ~~x~~", "a\n# b"]
)
def test_label_names_stay_text(first, evaluation, label):
    job, summary = first
    manifest = read_manifest(job.out / "bundle")
    scores = summary.candidate | {"labels": {label: summary.candidate["labels"]["PER"]}}
    changes = {"candidate": scores, "gates": {label: summary.gates["f1"]}, "failures": [label]}
    comparison = summary.model_copy(update=changes)
    card = model_card("ner", manifest, comparison, manifest.data["dev"])
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(card)
    gates = render_report(evaluation, comparison).partition("<body>")[2].partition("<h1>Eval")[0]
    for page in map(Page, (rendered, gates)):
        assert page.texts.count(label.replace("\n", r"\n")) == 2
        assert not page.tags & {"img", "a", "code", "em", "s"}
