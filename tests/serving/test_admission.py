import numpy as np
import pytest

from surespan.serving.admission import (
    OverloadedError,
    ThroughputEstimator,
    check_admission,
    jobs_to_keep,
)


@pytest.mark.parametrize("sizes", [[1.0], [0.05, 0.05, 0.05, 5.0]])
def test_under_ten_times_the_capacity_every_accepted_job_ends_in_time(sizes):
    rng, step = np.random.default_rng(0), 0.02
    work, waited, ended = np.zeros(0), np.zeros(0), []
    for _ in range(5000):
        if rng.random() < 10 * step / np.mean(sizes):
            new = rng.choice(sizes)
            try:
                check_admission(work.tolist(), waited.tolist(), new, deadline=10)
                work, waited = np.append(work, new), np.append(waited, 0)
            except OverloadedError as error:
                retry = error.seconds
                assert 0 <= retry <= 10
        work, waited = work - step / max(len(work), 1), waited + step
        ended += waited[work <= 0].tolist()
        work, waited = work[work > 0], waited[work > 0]
    assert len(ended) > 50
    assert 7 < max(ended) < 8.5


def test_a_job_that_is_too_long_in_any_case_keeps_no_short_one_out():
    check_admission([], [], 100, deadline=10)
    check_admission([100], [1], 0.1, deadline=10)
    with pytest.raises(OverloadedError) as refused:
        check_admission([100], [1], 5, deadline=10)
    assert refused.value.seconds == 9


def test_the_newest_jobs_go_until_the_others_end_in_time():
    assert jobs_to_keep([], [], deadline=10) == 0
    assert jobs_to_keep([2, 2, 2, 2], [0, 0, 0, 0], deadline=10) == 4
    assert jobs_to_keep([2, 2, 2, 2], [4, 0, 0, 0], deadline=10) == 2
    assert jobs_to_keep([9.5], [0], deadline=10) == 1
    # The first is lost in any case, so nothing goes for its sake.
    assert jobs_to_keep([100, 1, 1], [1, 0, 0], deadline=10) == 3


def test_the_pace_follows_a_lasting_change_and_not_one_stall():
    pace = ThroughputEstimator(deadline=300)
    for _ in range(3000):
        pace.record(100, 0.02)
    pace.record(100, 1)
    assert 0.02 < pace.seconds_for(100) < 0.022
    for _ in range(1500):
        pace.record(100, 0.04)
    assert pace.seconds_for(100) == pytest.approx(0.04, rel=0.03)
