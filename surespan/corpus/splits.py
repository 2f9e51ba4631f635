"""Seeded splits that keep each document together."""

import math
import random
from collections.abc import Sequence

import numpy as np

from surespan.corpus.corpus import Corpus
from surespan.errors import InputError
from surespan.spans import Example


def parse_shares(written: str) -> list[float]:
    try:
        return [float(share) for share in written.split(":")]
    except ValueError:
        raise InputError(f"--split is {written!r}. Give numbers with colons, as 8:1:1.") from None


def split_corpus(corpus: Corpus, shares: Sequence[float], *, seed: int) -> list[list[Example]]:
    """One part for each share, such as (8, 1, 1), counted in examples and in the corpus's order."""
    written = ":".join(f"{share:g}" for share in shares)
    if not all(share > 0 for share in shares) or not math.isfinite(sum(shares)):
        raise InputError(f"the split is {written}. Give each part a share above 0, as 8:1:1.")
    document = corpus.document_numbers()
    sizes = np.bincount(document)
    order = list(range(len(sizes)))
    random.Random(seed).shuffle(order)
    middles = np.cumsum(sizes[order]) - sizes[order] / 2
    borders = np.cumsum(shares) / sum(shares) * len(document)
    part = np.empty(len(sizes), dtype=np.intp)
    part[order] = np.searchsorted(borders, middles)
    if len(np.unique(part)) < len(shares):
        raise InputError(
            f"splitting {corpus.name} {written} leaves a part empty: its {len(document)} examples "
            f"are in {len(sizes)} documents, and each stays whole. Give more documents, or more "
            "even shares."
        )
    return [
        [corpus.examples[index] for index in np.flatnonzero(part[document] == number)]
        for number in range(len(shares))
    ]
