"""Replacing stretches of an example's text, with its spans kept in step."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeVar

import regex

from surespan.spans import Example, Span
from surespan.text.words import UNSPACED

T = TypeVar("T")

_SPACED = rf"[[\p{{L}}\p{{M}}\p{{Nd}}]--{UNSPACED}]"
_INSIDE_A_WORD = regex.compile(rf"(?V1)(?<={_SPACED}){_SPACED}")


@dataclass(frozen=True, slots=True)
class Edit:
    """New text for a stretch. A span that covers the stretch grows or shrinks with it.

    With `entities`, counted from the new text's start, the spans within the stretch give way to
    those. No other span may start or end inside it.
    """

    start: int
    end: int
    text: str
    entities: tuple[Span, ...] | None = None


def apply_edits(example: Example, edits: Sequence[Edit]) -> Example:
    ends = [edit.end for edit in edits]
    shifts = [0, *accumulate(len(edit.text) - (edit.end - edit.start) for edit in edits)]

    def moved(offset: int) -> int:
        return offset + shifts[bisect_right(ends, offset)]

    def gives_way(span: Span) -> bool:
        index = bisect_right(ends, span.start)
        if index == len(edits) or not edits[index].entities:
            return False
        return edits[index].start <= span.start and span.end <= edits[index].end

    spans = [
        Span(moved(span.start), moved(span.end), span.label)
        for span in example.entities
        if not gives_way(span)
    ]
    text, copied_until = "", 0
    for edit in edits:
        text += example.text[copied_until : edit.start]
        spans += [shifted(span, len(text)) for span in edit.entities or ()]
        text += edit.text
        copied_until = edit.end
    return replace(example, text=text + example.text[copied_until:], entities=tuple(sorted(spans)))


def shifted(span: Span, by: int) -> Span:
    return Span(span.start + by, span.end + by, span.label)


def glued_edges(example: Example) -> int:
    """Count span edges inside a word, as when "Paris" replaces 東京 in "東京Tower"."""
    edges = (edge for span in example.entities for edge in (span.start, span.end))
    return sum(_INSIDE_A_WORD.match(example.text, edge) is not None for edge in edges)


def some_of(items: Sequence[T], rate: float, rng: random.Random) -> list[T]:
    """Each with probability `rate`, or one of them if that gives none: a copy adds nothing."""
    return [item for item in items if rng.random() < rate] or [rng.choice(items)]


def cased_like(model: str, word: str) -> str:
    """Write `word` in capitals, or with a capital, if `model` is."""
    if len(model) > 1 and model.isupper():
        return word.upper()
    return word[:1].upper() + word[1:] if model[:1].isupper() else word
