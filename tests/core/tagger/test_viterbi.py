from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan.heads.viterbi import Constraints, viterbi


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_it_finds_the_best_allowed_path(seed, words):
    rng = np.random.default_rng(seed)
    first, last, follows = rng.random(4) < 0.6, rng.random(4) < 0.6, rng.random((4, 4)) < 0.6
    first[0] = last[0] = follows[0, 0] = True
    logits = rng.normal(size=(words, 4)).astype(np.float32)
    allowed = [
        path
        for path in product(range(4), repeat=words)
        if first[path[0]] and last[path[-1]] and follows[path[:-1], path[1:]].all()
    ]
    found = tuple(viterbi(logits, Constraints(first, follows, last)))
    assert found in allowed
    best = max(logits[range(words), path].sum() for path in allowed)
    assert logits[range(words), found].sum() == pytest.approx(best, abs=1e-5)
