"""Mention replacement (Dai and Adel, 2020)."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surespan.spans import Example, Span
from surespan.training.augment.edits import Edit, shifted, some_of


class _Mention(NamedTuple):
    """An entity's text, with its span and any that are nested in it, counted from its start."""

    text: str
    entities: tuple[Span, ...]


class MentionReplacer:
    """Swaps a mention for another distinct one of its label. Nested entities move with theirs.

    Args:
        examples: Those whose mentions are drawn from.
        rate: Each mention's chance to be swapped.
    """

    needs = "a label with two different mentions"

    def __init__(self, examples: Sequence[Example], rate: float) -> None:
        self._rate = rate
        by_label: dict[str, dict[str, _Mention]] = defaultdict(dict)
        for example in examples:
            for span, mention in _mentions(example):
                by_label[span.label].setdefault(mention.text, mention)
        self._pools: dict[str, list[_Mention]] = {}
        for label, by_text in by_label.items():
            if len(by_text) > 1:
                self._pools[label] = list(by_text.values())

    def can_change(self, example: Example) -> bool:
        return bool(self._replaceable(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        return [self._edits(example, rng) for example in examples]

    def _replaceable(self, example: Example) -> list[tuple[Span, _Mention]]:
        return [(span, old) for span, old in _mentions(example) if span.label in self._pools]

    def _edits(self, example: Example, rng: random.Random) -> list[Edit]:
        edits = []
        for span, old in some_of(self._replaceable(example), self._rate, rng):
            new = old
            while new.text == old.text:
                new = rng.choice(self._pools[span.label])
            edits.append(Edit(span.start, span.end, new.text, new.entities))
        return edits


def _mentions(example: Example) -> Iterator[tuple[Span, _Mention]]:
    """Yield the outermost spans, less any that another one crosses."""
    groups: list[list[Span]] = []
    reached = 0
    for span in sorted(example.entities, key=lambda span: (span.start, -span.end)):
        if span.start >= reached:
            groups.append([])
        groups[-1].append(span)
        reached = max(reached, span.end)
    for group in groups:
        outer = group[0]
        if all(span.end <= outer.end for span in group):
            spans = tuple(shifted(span, -outer.start) for span in group)
            yield outer, _Mention(example.text[outer.start : outer.end], spans)
