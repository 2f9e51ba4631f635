from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from surespan.review.assessment import assess, wilson_interval
from tests.support.verdicts import simulated


def conclusions(count, reviews=300, **truth):
    rng = np.random.default_rng(0)
    found = Counter(assess(simulated(rng, count, **truth)).conclusion for _ in range(reviews))
    return {name: found[name] / reviews for name in ("holds", "does not hold")}


@pytest.mark.parametrize(("right", "size"), [(0, 10), (7, 10), (93, 100), (100, 100)])
def test_the_interval_is_wilsons(right, size):
    expected = stats.binomtest(right, size).proportion_ci(0.9, method="wilson")
    assert wilson_interval(right / size, size) == pytest.approx(tuple(expected), abs=1e-4)


@pytest.mark.parametrize(("count", "each"), [(30, 1), (100, 1), (200, 5)])
def test_a_calibrated_model_is_seldom_accused(count, each):
    assert conclusions(count, each=each)["does not hold"] <= 0.05


def test_answering_more_until_it_is_decided_keeps_that_rate():
    rng, found = np.random.default_rng(1), Counter()
    for _ in range(200):
        queue, count = simulated(rng, 5_000), 50
        while (assessment := assess(queue.take(np.arange(count)))).more:
            count += assessment.more
        found[assessment.conclusion] += 1
    assert found["holds"] >= 190


def test_an_overconfident_model_is_found_out():
    found = conclusions(100, shift=-1.2)
    assert found["does not hold"] > 0.9
    assert found["holds"] < 0.01


def test_gaps_that_cancel_do_not_pass():
    answers = simulated(np.random.default_rng(0), 400)
    answers = replace(
        answers, confidence=np.tile([0.99, 0.41], 200), correct=np.arange(400) % 20 < 14
    )
    assessment = assess(answers)
    assert assessment.groups[0].claimed == pytest.approx(assessment.groups[0].observed)
    assert assessment.conclusion == "does not hold"


def in_bands(*bands):
    """Make answers from each band's count, its confidence and how many of them are right."""
    confidence = np.concatenate([np.full(count, claimed) for count, claimed, _ in bands])
    correct = np.concatenate([np.arange(count) < right for count, _, right in bands])
    answers = simulated(np.random.default_rng(0), len(correct))
    return replace(answers, confidence=confidence, correct=correct)


def test_a_top_band_that_is_off_is_found_however_well_the_whole_agrees():
    assessment = assess(in_bands((62, 0.94, 47), (170, 0.7, 122), (115, 0.3, 37)))
    assert assessment.groups[0].gap < 0.02
    assert assessment.conclusion == "does not hold"
    assert "0.9 and up, the model claims that 94% are right, and 76% are" in assessment.explanation


def test_it_never_holds_on_a_top_band_with_too_few_answers_to_show_it():
    rest = (120, 0.7, 84), (60, 0.3, 18)
    assert assess(in_bands((15, 0.94, 14), *rest)).conclusion == "answer more"
    assert assess(in_bands((60, 0.94, 56), *rest)).conclusion == "holds"
    rare = assess(in_bands((2, 0.94, 2), *rest))
    assert rare.conclusion == "holds"
    assert "0.9 and up is too rare to judge, with 2 entities" in rare.explanation


def test_one_mistake_among_a_few_sure_answers_is_no_proof():
    assert assess(in_bands((5, 0.99, 4), (95, 0.6, 57))).conclusion == "answer more"


@pytest.mark.parametrize(("too_sure", "wrong"), [(0, "does not hold"), (0.15, "holds")])
def test_on_hard_text_few_whole_reviews_end_wrongly(too_sure, wrong):
    rng, found = np.random.default_rng(0), Counter()
    for _ in range(100):
        # A sixth of the entities are in the top band, as on tweets.
        confidence, count = rng.uniform(0.4, 1, 2_000), 100
        correct = rng.random(2_000) < confidence - too_sure * (confidence >= 0.9)
        queue = replace(simulated(rng, 2_000), confidence=confidence, correct=correct)
        while (assessment := assess(queue.take(np.arange(count)))).more and count <= 1_500:
            count += assessment.more
        found[assessment.conclusion] += 1
    assert found[wrong] <= 5
    assert found["answer more"] <= 2


def test_a_few_answers_decide_nothing():
    answers = simulated(np.random.default_rng(0), 12, shift=-20)
    assert (assess(answers).conclusion, assess(answers).more) == ("answer more", 25)
    assert assess(answers.take(answers.correct)).headline == "Too early to tell: answer 30 more."


def test_a_repeated_text_weighs_more_and_widens_the_interval():
    answers = replace(simulated(np.random.default_rng(0), 100), correct=np.arange(100) > 0)
    once, often = (
        assess(replace(answers, draws=np.array([n, *[1] * 99]))).groups[0] for n in (1, 99)
    )
    assert (once.observed, often.observed) == (0.99, 0.5)
    assert np.ptp(often.interval) > 5 * np.ptp(once.interval)


def test_gaps_that_cancel_between_labels_do_not_pass():
    answers = replace(
        simulated(np.random.default_rng(0), 100),
        labels=np.tile(["PER", "ORG"], 50),
        confidence=np.full(100, 0.75),
        correct=np.tile([True, True, True, False], 25),
    )
    assert assess(answers).conclusion == "does not hold"
