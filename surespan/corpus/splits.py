"""Seeded splits that keep each document together."""

import random
from collections.abc import Sequence

import numpy as np

from surespan.corpus.corpus import Corpus
from surespan.spans import Example


def split_corpus(corpus: Corpus, shares: Sequence[float], *, seed: int) -> list[list[Example]]:
    """One part for each share, such as (8, 1, 1), counted in examples and in the corpus's order."""
    document = corpus.document_numbers()
    sizes = np.bincount(document)
    order = list(range(len(sizes)))
    random.Random(seed).shuffle(order)
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    borders = np.cumsum(shares) / sum(shares) * len(document)
    part = np.empty(len(sizes), dtype=np.intp)
    part[order] = np.searchsorted(borders, middles)
    return [
        [corpus.examples[index] for index in np.flatnonzero(part[document] == number)]
        for number in range(len(shares))
    ]
