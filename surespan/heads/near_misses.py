"""Choosing the spans that the best decoding left out, and what their calibrator reads.

Stored calibrators of near misses refer to these constants and this evidence.
"""

import numpy as np
from numpy.typing import NDArray

from surespan.confidence.candidates import Decoded, Evidence
from surespan.heads.base import Likely, are_nameable
from surespan.text.batch import WordBatch, ranges

# The least probability of a near miss, and the most that start at one word.
LOWEST = 0.02
_AT_A_WORD = 3
_TINY = 1e-6


def near_misses(
    batch: WordBatch, likely: Likely, decoded: Decoded | None, temperature: float
) -> Decoded | None:
    """Return the `likely` spans that are not `decoded`, in order of position.

    The evidence has a yes-or-no row for the span, and one for the likeliest decoded span that it
    overlaps. At `temperature`, they give those two probabilities back.
    """
    taken = set()
    if decoded:
        taken = set(zip(decoded.first, decoded.stop, decoded.labels, strict=True))
    spans = zip(likely.first, likely.stop, likely.labels, strict=True)
    is_decoded = np.array([span in taken for span in spans], np.bool_)
    best = likely.where(is_decoded)
    covering = np.zeros(len(batch.starts))
    sizes = best.stop - best.first
    np.maximum.at(covering, ranges(best.first, best.stop)[0], best.probability.repeat(sizes))

    is_nameable = are_nameable(batch, likely.first.tolist(), likely.stop.tolist())
    left = likely.where(~is_decoded & np.array(is_nameable, np.bool_))
    left = left.where(np.lexsort((-left.probability, left.first)))
    rank = np.arange(len(left.first)) - np.searchsorted(left.first, left.first)
    left = left.where(rank < _AT_A_WORD)
    if not len(left.first):
        return None
    left = left.where(np.lexsort((left.labels, left.stop, left.first)))

    words, starts = ranges(left.first, left.stop)
    rival = np.maximum.reduceat(covering[words], starts)
    odds = _log_odds(np.column_stack([left.probability, rival]).ravel()) * temperature
    logits = np.column_stack([np.zeros(len(odds)), odds]).astype(np.float32)
    inside = np.resize([True, False], len(odds))
    evidence = Evidence(logits, inside.astype(np.intp), inside, np.arange(0, len(odds), 2), 0)
    return Decoded(left.first, left.stop, left.labels.tolist(), evidence)


def _log_odds(probability: NDArray[np.float64]) -> NDArray[np.float64]:
    within = np.clip(probability, _TINY, 1 - _TINY)
    return np.asarray(np.log(within / (1 - within)))
