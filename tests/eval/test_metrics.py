import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics as seqeval
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score, brier_score_loss

from surespan import Entity, Span
from surespan.eval.metrics import calibration_errors, judge, sentence_ece
from surespan.tags import chunks, parse_tag
from tests.support.outcomes import outcomes_with


def test_a_worked_example():
    predicted = [
        Entity("", "PER", 0, 1, 0.95),  # right
        Entity("", "PER", 2, 4, 0.92),  # wrong end
        Entity("", "LOC", 5, 6, 0.65),  # right
        Entity("", "LOC", 7, 8, 0.30),  # wrong label
    ]
    gold = [Span(0, 1, "PER"), Span(2, 3, "PER"), Span(5, 6, "LOC"), Span(7, 8, "PER")]
    outcomes = judge([predicted, []], [gold, [Span(0, 1, "ORG")]])
    scores = outcomes.scores()
    assert (scores.precision, scores.recall, scores.f1) == pytest.approx((2 / 4, 2 / 5, 4 / 9))
    assert scores.ece == pytest.approx((2 * 0.435 + 0.35 + 0.30) / 4)
    assert scores.mce == pytest.approx(0.435)
    assert scores.auprc == pytest.approx((1 + 2 / 3) / 2)
    assert scores.brier == pytest.approx((0.05**2 + 0.92**2 + 0.35**2 + 0.3**2) / 4)
    assert scores.brier == pytest.approx(brier_score_loss(outcomes.correct, outcomes.confidence))
    assert outcomes.of_label("PER").scores().f1 == pytest.approx(2 / 5)
    assert outcomes.of_label("LOC").scores().ece == pytest.approx(0.325)
    kept = outcomes.at({"PER": 0.95, "LOC": 0.5}).scores()
    assert (kept.precision, kept.recall) == (1, 2 / 5)
    # The first sentence has one bin, and the second two.
    by_sentence = sentence_ece(outcomes, np.array([3, 3, 3, 9]))
    assert by_sentence == pytest.approx(((2 * 0.435 + 0.35) / 3 + 0.30) / 2)


def test_no_score_is_not_zero():
    missed = judge([[]], [[Span(0, 1, "ORG")]]).scores()
    assert (missed.f1, missed.recall, missed.precision, missed.ece) == (0, 0, None, None)
    assert judge([[]], [[]]).scores().f1 is None


def test_a_bin_includes_its_upper_edge():
    confidence, correct = np.array([0.0, 0.3, 0.25, 1.0]), np.array([False, True, False, True])
    assert calibration_errors(confidence, correct) == pytest.approx((0.45 / 4, 0.225))


@pytest.mark.parametrize("seed", range(5))
def test_confidence_metrics_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    confidence = rng.beta(4, 1, size=500).round(2)
    correct = rng.random(500) < confidence**2
    scores = outcomes_with(confidence, correct).scores()

    accuracy, stated = calibration_curve(correct, confidence, n_bins=10)
    counts = np.bincount(np.ceil(confidence * 10 - 1e-9).astype(int))
    gaps = np.abs(accuracy - stated)
    assert scores.ece == pytest.approx(np.average(gaps, weights=counts[counts > 0]))
    assert scores.mce == pytest.approx(gaps.max())
    assert scores.brier == pytest.approx(brier_score_loss(correct, confidence))
    assert scores.auprc == pytest.approx(average_precision_score(correct, confidence))


_tag = st.sampled_from(["O", "O", *(f"{role}-{label}" for role in "BIES" for label in "XY")])


@given(st.lists(st.lists(st.tuples(_tag, _tag), min_size=1), min_size=1))
def test_f1_equals_seqevals(sentences):
    gold, guess = ([[pair[side] for pair in words] for words in sentences] for side in (0, 1))

    def found(tags):
        return chunks([parse_tag(tag) for tag in tags])

    scores = judge(
        [[Entity("", label, start, end, 1) for start, end, label in found(tags)] for tags in guess],
        [[Span(*chunk) for chunk in found(tags)] for tags in gold],
    ).scores()
    for name in ("f1", "precision", "recall"):
        expected = getattr(seqeval, f"{name}_score")(gold, guess, zero_division=0)
        assert (getattr(scores, name) or 0) == pytest.approx(expected)
