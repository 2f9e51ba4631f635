import numpy as np
import pytest

from surespan.eval.metrics import sentence_ece
from surespan.eval.sampling import bootstrap_intervals, ece_floor
from tests.support.outcomes import outcomes_with


@pytest.mark.parametrize("document_size", [1, 10])
def test_an_interval_is_as_wide_as_the_number_of_documents_makes_it(document_size):
    # Entities are right or wrong in runs of ten.
    outcomes = outcomes_with(np.full(1000, 0.8), np.arange(1000) // 10 % 5 > 0)
    intervals = bootstrap_intervals(outcomes, np.arange(1000) // document_size, resamples=400)
    margin = 1.96 * np.sqrt(0.8 * 0.2 * document_size / 1000)
    assert intervals["precision"] == pytest.approx((0.8 - margin, 0.8 + margin), abs=0.2 * margin)


def test_one_document_gives_no_interval():
    outcomes = outcomes_with([0.5, 0.9], [False, True])
    assert set(bootstrap_intervals(outcomes, np.array([0, 0])).values()) == {None}


def test_the_floor_is_the_mean_gap_of_a_binomial():
    mean_gap = np.sqrt(2 / np.pi * 0.9 * 0.1 / 400)
    assert ece_floor(np.full(400, 0.9)) == pytest.approx(mean_gap, rel=0.12)
    assert (ece_floor(np.ones(5)), ece_floor(np.zeros(0))) == (0, None)


def test_sentence_ece_is_large_even_for_perfect_calibration():
    outcomes = outcomes_with(np.full(100, 0.9), np.arange(100) >= 10)
    assert outcomes.scores().ece == pytest.approx(0)
    assert sentence_ece(outcomes, np.arange(100)) == pytest.approx(2 * 0.9 * 0.1)
