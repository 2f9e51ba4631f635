import numpy as np
import pytest
from scipy import special, stats

from surespan.calibration.bounds import design_effect, lower_bound
from surespan.calibration.thresholds import find_threshold


def test_for_independent_entities_the_bound_is_clopper_and_pearsons():
    exact = stats.binomtest(190, 200, alternative="greater").proportion_ci(0.95).low
    assert lower_bound(np.ones(200), np.arange(200) >= 10, 1) == pytest.approx(exact)


def test_copies_of_an_entity_count_as_one():
    correct = np.arange(100) % 10 > 0
    effect = design_effect(np.full(100, 8), 8 * correct)
    assert effect == pytest.approx(8, rel=0.02)


def documents(count, rng):
    """Twenty entities each. Some documents are far harder than their confidences say."""
    odds = rng.normal(3, 1.5, size=(count, 20))
    hardness = rng.exponential(1, size=(count, 1))
    return special.expit(odds - 1), rng.random(odds.shape) < special.expit(odds - hardness)


@pytest.mark.parametrize(("size", "target"), [(30, 0.82), (150, 0.9)])
def test_the_target_is_reached_as_often_as_claimed(size, target):
    rng = np.random.default_rng(0)
    confidence, correct = documents(5000, rng)
    document = np.arange(size).repeat(20)
    missed = found = missed_if_independent = 0
    for _ in range(200):
        drawn = rng.integers(5000, size=size)
        sample = confidence[drawn].ravel(), correct[drawn].ravel()
        if (threshold := find_threshold(*sample, document, target).threshold) is not None:
            found += 1
            missed += correct[confidence >= threshold].mean() < target
        threshold = find_threshold(*sample, np.arange(size * 20), target).threshold
        missed_if_independent += correct[confidence >= (threshold or 0)].mean() < target
    assert found > 150
    assert missed <= 10 < missed_if_independent


def test_what_is_called_reachable_can_be_asked_for():
    confidence, correct = (a.ravel() for a in documents(50, np.random.default_rng(0)))
    document = np.arange(50).repeat(20)
    refused = find_threshold(confidence, correct, document, 0.999)
    assert refused.threshold is None
    assert 0.8 < refused.reachable < 0.999
    assert find_threshold(confidence, correct, document, refused.reachable).threshold > 0.5
