"""Rewriting examples in lower case or in capitals, so that a model learns to do without case."""

import random
from collections.abc import Sequence
from itertools import pairwise

from surespan.spans import Example
from surespan.training.augment.edits import Edit


class CaseChanger:
    """Writes an example in lower case (half of them), in capitals, or with names in capitals."""

    needs = "text in a script that has capitals"

    def can_change(self, example: Example) -> bool:
        return example.text.lower() != example.text.upper()

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [_edits(example, rng) for example in examples]


def _edits(example: Example, rng: random.Random) -> list[Edit]:
    # A stretch between two edges of spans may change its length, as "ß" does in capitals.
    text, spans = example.text, example.entities
    edges = sorted({0, len(text), *(span.start for span in spans), *(span.end for span in spans)})
    stretches = list(pairwise(edges))
    style = rng.choice(["lower", "lower", "capitals", "names"])
    if style == "names":
        stretches = [(a, b) for a, b in stretches if any(s.start <= a < s.end for s in spans)]
    change = str.lower if style == "lower" else str.upper
    return [Edit(start, end, change(text[start:end])) for start, end in stretches]
