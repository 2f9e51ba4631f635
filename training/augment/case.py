"""Rewriting examples in lower case or in capitals, so that a model learns to do without case."""

import random
from collections.abc import Sequence
from itertools import pairwise

from surespan.spans import Example
from surespan.training.augment.edits import Edit, span_edges

# People write without capitals far more often than in them.
_RAISED_SHARE = 0.2


class CaseChanger:
    """Writes an example in lower case, or now and then in capitals."""

    needs = "text in a script that has capitals"

    def can_change(self, example: Example) -> bool:
        return example.text.lower() != example.text.upper()

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [_edits(example, rng) for example in examples]


def _edits(example: Example, rng: random.Random) -> list[Edit]:
    change = str.upper if rng.random() < _RAISED_SHARE else str.lower
    # Each stretch between two edges is one edit, as its length may change: "ß" becomes "SS".
    edges = sorted(span_edges(example) | {0, len(example.text)})
    return [Edit(start, end, change(example.text[start:end])) for start, end in pairwise(edges)]
