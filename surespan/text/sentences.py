"""Cutting a text into the sentences that a model sees one at a time.

No entity crosses a cut, while a missed cut only gives the model more context. So a rule cuts where
the evidence is good and otherwise leaves the decision to the model.
"""

import heapq
from collections.abc import Iterator
from itertools import chain
from typing import Literal, NamedTuple

import regex

from surespan.text import prose1
from surespan.text.layout import Break, is_plain_line, layout_breaks
from surespan.text.stops import CLOSERS, LINE_END, REACH, ends_sentence, may_stop

SentenceRule = Literal["prose/1", "prose/2"]
# All new work uses this one. The older version is there for stored models.
PROSE: SentenceRule = "prose/2"

# In characters. Under prose/2 a longer sentence is cut, which bounds the memory that one takes.
LONGEST_SENTENCE = 20_000

_AFTER_STOP = regex.compile(
    r"[。！？｡](?=[\p{L}\p{N}\p{Ps}\p{So}])"
    rf"|[\p{{Sentence_Terminal}}…](?: ?{CLOSERS}){{0,3}}(?P<gap>\s++)"
)
# From the least to the most likely to lie inside a name.
_FORCED_CUTS = [
    regex.compile(r"(?r)[\p{Ll}\p{P}](?= \p{Ll})"),
    regex.compile(r"(?r)\S(?=\s)"),
    regex.compile(r"(?rs).(?=[\p{L}\p{N}])"),
]


class Segment(NamedTuple):
    """Where a sentence lies, and the borders between its cells if it is a row of a table."""

    start: int
    end: int
    borders: list[int]


def split_sentences(text: str, rule: SentenceRule = PROSE) -> Iterator[Segment]:
    """Yield the sentences in order. Together they cover the text, white space included.

    Args:
        text: A text of any length.
        rule: The version of the rule. A stored model names the one that it was calibrated with.
    """
    breaks: Iterator[Break]
    if rule == "prose/1":
        breaks = map(Break, prose1.cuts(text))
    elif may_stop(text):
        breaks = heapq.merge(_stops(text), layout_breaks(text))
    elif 0 < len(text) <= LONGEST_SENTENCE and is_plain_line(text):
        yield Segment(0, len(text), [])
        return
    else:
        breaks = layout_breaks(text)

    start = 0
    borders: list[int] = []
    for offset, is_cut in chain(breaks, [Break(len(text))]):
        while rule != "prose/1" and offset - start > LONGEST_SENTENCE:
            end = borders.pop() if borders else _forced_cut(text, start)
            yield Segment(start, end, borders)
            start, borders = end, []
        if offset <= start:
            continue
        if is_cut:
            yield Segment(start, offset, borders)
            start, borders = offset, []
        else:
            borders.append(offset)


def _stops(text: str) -> Iterator[Break]:
    for stop in _AFTER_STOP.finditer(text):
        if stop["gap"] is None:
            yield Break(stop.end())
            continue
        start, end = stop.span("gap")
        before = LINE_END.split(text[max(0, start - REACH) : start])[-1]
        if ends_sentence(before, text[end : end + REACH]):
            yield Break(start)


def _forced_cut(text: str, start: int) -> int:
    limit = start + LONGEST_SENTENCE
    for pattern in _FORCED_CUTS:
        if place := pattern.search(text, limit - LONGEST_SENTENCE // 2, limit):
            return place.end()
    return limit
