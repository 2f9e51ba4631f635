"""Rewriting examples in lower case or in capitals, so that a model learns to do without case."""

import random
from collections.abc import Sequence
from itertools import pairwise

from surespan.spans import Example
from surespan.training.augment.edits import Edit, span_edges


class CaseChanger:
    """Writes an example in lower case (half of them), in capitals, or with names in capitals."""

    needs = "text in a script that has capitals"

    def can_change(self, example: Example) -> bool:
        return example.text.lower() != example.text.upper()

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [_edits(example, rng) for example in examples]


def _edits(example: Example, rng: random.Random) -> list[Edit]:
    style = rng.choice(["lower", "lower", "capitals", "names"])
    # Each stretch between two edges is one edit, as its length may change: "ß" becomes "SS".
    edges = sorted(span_edges(example) | {0, len(example.text)})
    edits = []
    for start, end in pairwise(edges):
        stretch = example.text[start:end]
        if style == "lower":
            edits.append(Edit(start, end, stretch.lower()))
        elif style == "capitals" or _is_in_entity(example, start):
            edits.append(Edit(start, end, stretch.upper()))
    return edits


def _is_in_entity(example: Example, offset: int) -> bool:
    return any(span.start <= offset < span.end for span in example.entities)
