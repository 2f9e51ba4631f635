"""What an MRC model gives for each word, and the score of a (start, end) pair.

The pair scorer is an MLP with one hidden layer. Its first layer is linear in each of the two words,
so the model gives each word's share of it, and only the sum and the ReLU are left to do here. The
model thus stays a plain token classifier with one graph. The output weights are fixed, and half
are negative, which loses nothing, as a ReLU passes any positive scale through to the layer before.
"""

import numpy as np
from numpy.typing import NDArray

WIDTH = 32
LONGEST_ENTITY = 64  # In words. It keeps the number of pairs linear in the text's length.

START, END, BREAK = 0, 1, 2
AS_FIRST, AS_LAST = slice(3, 3 + WIDTH), slice(3 + WIDTH, 3 + 2 * WIDTH)
OUTPUTS = ["start", "end", "break", *(f"{s}{i}" for s in ("first", "last") for i in range(WIDTH))]
PAIR_WEIGHTS = np.resize([1.0, -1.0], WIDTH) / np.sqrt(WIDTH)

Indices = NDArray[np.intp]


def pairs_of(starts: NDArray[np.bool_], ends: NDArray[np.bool_]) -> tuple[Indices, Indices]:
    """The first and last word of every span from a marked start to a marked end, in order."""
    firsts, lasts = np.flatnonzero(starts), np.flatnonzero(ends)
    nearest = np.searchsorted(lasts, firsts)
    counts = np.searchsorted(lasts, firsts + LONGEST_ENTITY) - nearest
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(firsts, counts), lasts[np.repeat(nearest, counts) + steps]


def pair_logits(outputs: NDArray[np.float32], first: Indices, last: Indices) -> NDArray[np.float64]:
    """`[pairs, ...]` from one question's outputs `[words, ..., OUTPUTS]`.

    Each word after the first takes off the softplus of its `break` output. The two edge words
    alone say little about whether they belong to one entity or to two of the same label.
    """
    hidden = np.maximum(outputs[first][..., AS_FIRST] + outputs[last][..., AS_LAST], 0)
    breaks = np.logaddexp(0, outputs[..., BREAK], dtype=np.float64).cumsum(axis=0)
    logits: NDArray[np.float64] = (hidden * PAIR_WEIGHTS).sum(axis=-1)
    logits -= breaks[last] - breaks[first]
    return logits
