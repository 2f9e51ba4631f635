"""Too little data never makes a pass easier. The graphs are simulated, so their truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from surespan.artifacts.history import Parity
from surespan.eval import sampling
from surespan.eval.differences import paired_difference
from surespan.export.limits import entity_checks, holds_on_both, lacks_only_data, why_it_failed
from surespan.records import Fingerprint
from tests.support.outcomes import outcomes_with


@pytest.fixture(autouse=True)
def _quick_intervals(monkeypatch):
    monkeypatch.setattr(sampling, "RESAMPLES", 50)


def gate(expected, found, precision="int8"):
    checks = entity_checks(
        expected,
        found,
        precision,
        agreement=np.mean(expected.correct == found.correct),
        confidence_change=np.abs(expected.confidence - found.confidence).mean(),
        document=expected.example,
    )
    entities = len(expected.correct)
    return Parity(
        passed=all(check.passed for check in checks.values()),
        provider="none",
        entities=entities,
        thin_evidence=False,
        data=Fingerprint(sha256="", examples=entities, entities=entities),
        checks=checks,
    )


def flipping(entities, *, lost=0, gained=0, moved=0.002, precision="int8"):
    """Gate a graph that gets `lost` entities wrong and `gained` right, and moves confidences."""
    place = np.arange(entities)
    expected = outcomes_with(np.full(entities, 0.8), place >= entities // 10)
    correct = (expected.correct | (place < gained)) & (place < entities - lost)
    found = replace(expected, correct=correct, confidence=expected.confidence + moved)
    return gate(expected, found, precision)


def pass_rate(entities, *, loss, flips):
    """Gate graphs that change a share `flips` of the entities, and truly lose `loss` of F1."""
    rng, passed = np.random.default_rng(0), []
    for _ in range(40):
        confidence = rng.beta(4, 0.4, entities)
        correct, kind = rng.random(entities) < confidence, rng.random(entities)
        confidence[kind < flips] = 0.5
        lost = kind < (flips + loss) / 2
        expected = outcomes_with(confidence, np.where(kind < flips, lost, correct))
        found = outcomes_with(
            np.clip(confidence + rng.normal(0, 0.004, entities), 0, 1),
            expected.correct ^ (kind < flips),
        )
        passed.append(gate(expected, found).passed)
    return np.mean(passed)


@pytest.mark.parametrize("entities", [10, 100, 300, 600, 1_500])
def test_a_graph_at_twice_the_limit_seldom_passes_at_any_size(entities):
    assert pass_rate(entities, loss=0.006, flips=0.011) <= 0.1


def test_a_good_graph_passes_on_an_ordinary_dev_set():
    assert pass_rate(2_000, loss=0.0005, flips=0.003) >= 0.9


def test_a_figure_over_its_limit_fails_though_its_interval_includes_zero():
    result = flipping(1_400, lost=10, gained=5)
    loss = result.checks["f1_loss"]
    assert (loss.interval[0] < 0, loss.value > loss.limit) == (True, True)
    assert (loss.passed, result.passed) == (False, False)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_as_many_entities_as_the_message_names_decide(precision):
    small = flipping(300, moved=0.0015, precision=precision)
    assert "about 500 labelled entities" in why_it_failed(precision, small)
    assert not flipping(499, moved=0.0015, precision=precision).passed
    assert flipping(500, moved=0.0015, precision=precision).passed


def test_more_flips_need_more_entities_though_they_cancel_out():
    noisy = flipping(600, lost=5, gained=5)
    assert (noisy.checks["f1_loss"].value, lacks_only_data(noisy)) == (0, True)
    assert 1_000 < noisy.checks["entities_compared"].limit < 2_400
    assert flipping(2_400, lost=20, gained=20).passed


def test_a_clear_loss_is_not_put_down_to_lack_of_data():
    assert "does not answer as PyTorch" in why_it_failed("int8", flipping(300, lost=30))


def test_a_graph_that_changes_next_to_nothing_needs_a_hundred():
    assert [flipping(entities, moved=1e-4).passed for entities in (99, 100)] == [False, True]
    assert not flipping(400, lost=1, moved=1e-4).passed


def test_text_without_labels_is_no_evidence_for_f1():
    expected = outcomes_with(np.full(1_000, 0.9), np.zeros(1_000, bool))
    expected = expected.take(expected.example, np.zeros(1_000, bool))
    found = replace(expected, confidence=expected.confidence - 0.005)
    assert lacks_only_data(gate(expected, found))


def test_later_data_overturns_a_pass_by_its_weight():
    first = flipping(2_000)
    assert holds_on_both(first, flipping(200, lost=1))
    assert not holds_on_both(first, flipping(2_000, lost=20))


@pytest.mark.parametrize(("documents", "size"), [(100, 10), (1_000, 1), (2, 1)])
def test_the_error_is_that_of_whole_documents_if_there_are_enough(monkeypatch, documents, size):
    monkeypatch.setattr(sampling, "RESAMPLES", 400)
    place = np.arange(1_000)
    first = outcomes_with(np.ones(1_000), place >= 0)
    second = replace(first, correct=place // 10 % 5 > 0)
    difference = paired_difference(first, second, "f1", place * documents // 1_000)
    assert difference.value == pytest.approx(0.2)
    assert difference.standard_error == pytest.approx(np.sqrt(0.16 * size / 1_000), rel=0.15)
