from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan.heads.viterbi import Constraints, viterbi


@given(st.integers(0, 10**6), st.lists(st.integers(1, 4), min_size=1, max_size=4))
def test_it_finds_the_best_allowed_path_of_each_sequence(seed, lengths):
    rng = np.random.default_rng(seed)
    first, last, follows = rng.random(4) < 0.6, rng.random(4) < 0.6, rng.random((4, 4)) < 0.6
    first[0] = last[0] = follows[0, 0] = True
    logits = rng.normal(size=(sum(lengths), 4)).astype(np.float32)
    opens = np.concatenate([np.arange(words) == 0 for words in lengths])
    paths = viterbi(logits, opens, Constraints(first, follows, last))
    for start, words in zip(np.flatnonzero(opens), lengths, strict=True):
        own, found = logits[start : start + words], tuple(paths[start : start + words])
        allowed = [
            path
            for path in product(range(4), repeat=words)
            if first[path[0]] and last[path[-1]] and follows[path[:-1], path[1:]].all()
        ]
        assert found in allowed
        best = max(own[range(words), path].sum() for path in allowed)
        assert own[range(words), found].sum() == pytest.approx(best, abs=1e-5)
