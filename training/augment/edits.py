"""Replacing stretches of an example's text, with its spans kept in step."""

import random
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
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

    With `entities`, counted from the new text's start, the spans within the stretch are replaced
    by those. No other span may start or end inside it.
    """

    start: int
    end: int
    text: str
    entities: tuple[Span, ...] | None = None


def apply_edits(example: Example, edits: Sequence[Edit]) -> Example:
    """Return the example with its text edited and its spans moved to match.

    Args:
        example: The source.
        edits: In order of position, and not overlapping.
    """
    text = ""
    copied_until = 0
    spans = []
    # How far an offset moves once this many edits lie before it.
    shifts = [0]
    for edit in edits:
        text += example.text[copied_until : edit.start]
        for span in edit.entities or ():
            spans.append(shifted(span, len(text)))
        text += edit.text
        copied_until = edit.end
        shifts.append(len(text) - edit.end)
    text += example.text[copied_until:]

    ends = [edit.end for edit in edits]
    for span in example.entities:
        edits_before = bisect_right(ends, span.start)
        if edits_before < len(edits) and _replaces(edits[edits_before], span):
            continue
        start = span.start + shifts[edits_before]
        end = span.end + shifts[bisect_right(ends, span.end)]
        spans.append(Span(start, end, span.label))
    return replace(example, text=text, entities=tuple(sorted(spans)))


def _replaces(edit: Edit, span: Span) -> bool:
    return bool(edit.entities) and edit.start <= span.start and span.end <= edit.end


def shifted(span: Span, by: int) -> Span:
    """Move a span `by` so many characters."""
    return Span(span.start + by, span.end + by, span.label)


def span_edges(example: Example) -> set[int]:
    """Return the offsets at which a span starts or ends."""
    edges = set()
    for span in example.entities:
        edges.add(span.start)
        edges.add(span.end)
    return edges


def edges_inside_words(example: Example) -> int:
    """Count span edges inside a word, as when "Paris" replaces 東京 in "東京Tower"."""
    count = 0
    for span in example.entities:
        for edge in (span.start, span.end):
            if _INSIDE_A_WORD.match(example.text, edge):
                count += 1
    return count


def some_of(items: Sequence[T], rate: float, rng: random.Random) -> list[T]:
    """Choose each item with probability `rate`, and at least one: a mere copy adds nothing."""
    chosen = [item for item in items if rng.random() < rate]
    if not chosen:
        chosen.append(rng.choice(items))
    return chosen


def cased_like(old: str, new: str) -> str:
    """Write the word `new` in capitals, or with a capital, if `old` is."""
    if len(old) > 1 and old.isupper():
        return new.upper()
    if old[:1].isupper():
        return new[:1].upper() + new[1:]
    return new
