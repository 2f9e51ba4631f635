"""Marks on what is to be masked, and how they merge into spans that do not overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import regex

from surespan.heads.base import is_nameable
from surespan.spans import Entity, Span
from surespan.tags import is_person
from surespan.text.reading import Reading
from surespan.text.terms import fold

# The score of what is masked at every threshold.
SURE = math.inf
# These titles tell a person's sex, and are masked with the name.
TITLE = r"\b(?:(?i:mrs?|ms|mx)\.?|Miss|Sir|Dame|Lord|Lady|Herr|Frau)\s"
_TITLES = regex.compile(rf"\A(?:{TITLE})+")
_TITLE_BEFORE = regex.compile(rf"(?r)(?:{TITLE}){{1,2}}")


class Mark(NamedTuple):
    """A stretch that is masked at every threshold up to its `score`.

    A recurrence that is spelt another way, as in a handle, has the `name` that it stands for.
    """

    start: int
    end: int
    label: str
    score: float
    name: str = ""

    @classmethod
    def of(cls, entity: Entity) -> "Mark":
        """Mark an entity at every threshold, and a doubtful word up to its probability."""
        score = entity.confidence if entity.near_miss else SURE
        return cls(entity.start, entity.end, entity.label, score)

    def with_title(self, text: str) -> "Mark":
        """Take in the title before a person's name."""
        if is_person(self.label) and (title := _TITLE_BEFORE.match(text, 0, self.start)):
            return self._replace(start=title.start())
        return self


class Masked(NamedTuple):
    """A span to replace, and the name in it as `fold` gives it, without the doubtful words."""

    span: Span
    name: str


@dataclass(slots=True)
class _Group:
    """Marks that become one span, in order of start."""

    marks: list[Mark]
    end: int


def merged(text: str, marks: Sequence[Mark]) -> list[Masked]:
    """Join the marks of a text that overlap, and a doubtful word with a neighbour of its label.

    Returns:
        Spans in order. Each has the label of its surest and then longest mark, and equal names
        have one label.
    """
    masked = []
    label_of_name: dict[str, str] = {}
    for group in _groups(text, marks):
        start = group.marks[0].start
        best = max(group.marks, key=lambda mark: (mark.score, mark.end - mark.start))
        if best.score == SURE:
            name = best.name or text[best.start : best.end]
        elif is_nameable(text, start, group.end):
            name = text[start : group.end]
        else:
            continue
        name = fold(_TITLES.sub("", Reading(name).text))
        label = label_of_name.setdefault(name, best.label)
        masked.append(Masked(Span(start, group.end, label), name))
    return masked


def _groups(text: str, marks: Sequence[Mark]) -> list[_Group]:
    groups: list[_Group] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end, -mark.score)):
        if groups and _belongs_to(groups[-1], mark, text):
            groups[-1].marks.append(mark)
            groups[-1].end = max(groups[-1].end, mark.end)
        else:
            groups.append(_Group([mark], mark.end))
    return groups


def _belongs_to(group: _Group, mark: Mark, text: str) -> bool:
    if mark.start < group.end:
        return True
    first, last = group.marks[0], group.marks[-1]
    is_doubtful = mark.score < SURE or (last.score < SURE and first.score < SURE)
    is_adjacent = text[group.end : mark.start] in ("", " ")
    return is_doubtful and is_adjacent and last.label == mark.label
