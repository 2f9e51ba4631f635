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
