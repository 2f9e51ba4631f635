"""Mention replacement (Dai and Adel, 2020)."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surespan.spans import Example, Span
from surespan.training.augment.edits import Edit, shifted, some_of


class _Mention(NamedTuple):
    """An entity's text, with its own span and any that are nested in it."""

    text: str
    entities: tuple[Span, ...]


class MentionReplacer:
    """Swaps a mention for another distinct one of its label. Nested entities move with theirs."""

    needs = "a label with two different mentions"

    def __init__(self, examples: Sequence[Example], rate: float) -> None:
        self._rate = rate
        pools: dict[str, dict[str, _Mention]] = defaultdict(dict)
        for example in examples:
            for span, mention in _mentions(example):
                pools[span.label].setdefault(mention.text, mention)
        self._pools = {label: [*pool.values()] for label, pool in pools.items() if len(pool) > 1}

    def can_change(self, example: Example) -> bool:
        return any(span.label in self._pools for span, _ in _mentions(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [list(self._edits(example, rng)) for example in examples]

    def _edits(self, example: Example, rng: random.Random) -> Iterator[Edit]:
        replaceable = [pair for pair in _mentions(example) if pair[0].label in self._pools]
        for span, old in some_of(replaceable, self._rate, rng):
            new = old
            while new.text == old.text:
                new = rng.choice(self._pools[span.label])
            yield Edit(span.start, span.end, *new)


def _mentions(example: Example) -> Iterator[tuple[Span, _Mention]]:
    """The outermost spans, less any that another one crosses."""
    groups: list[list[Span]] = []
    reached = 0
    for span in sorted(example.entities, key=lambda span: (span.start, -span.end)):
        if span.start >= reached:
            groups.append([])
        groups[-1].append(span)
        reached = max(reached, span.end)
    for outer, *inner in groups:
        if all(span.end <= outer.end for span in inner):
            spans = tuple(shifted(span, -outer.start) for span in (outer, *inner))
            yield outer, _Mention(example.text[outer.start : outer.end], spans)
