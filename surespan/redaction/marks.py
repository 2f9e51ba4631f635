"""What to mask: all that was found, wherever it recurs, merged into spans that do not overlap."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from surespan.heads.base import is_nameable
from surespan.spans import Entity, Span
from surespan.tags import is_person
from surespan.text.terms import TermMatcher, fold

# The score of what is masked at every threshold.
SURE = math.inf


class Mark(NamedTuple):
    """A stretch that is masked at every threshold up to its `score`."""

    start: int
    end: int
    label: str
    score: float

    @classmethod
    def of(cls, entity: Entity) -> "Mark":
        score = entity.confidence if entity.near_miss else SURE
        return cls(entity.start, entity.end, entity.label, score)


class Masked(NamedTuple):
    """A span to replace, and the name in it as `fold` gives it, without the doubtful words."""

    span: Span
    name: str


def recurrences(
    text: str, found: Sequence[Entity], is_common: Callable[[str], bool]
) -> Iterator[Mark]:
    """Yield each place where a name, or a word of a person's name, stands in any case.

    `is_common` knows the everyday lower-case words, so that "May" does not take "may" with it.
    """
    sources: dict[str, Mark] = {}
    as_found = set()
    for entity in found:
        mark = Mark.of(entity)
        for name in _names(entity, is_common):
            as_found.add(name)
            if (key := fold(name)) and (key not in sources or sources[key].score < mark.score):
                sources[key] = mark
    if not sources:
        return
    marks = list(sources.values())
    for number, start, end in TermMatcher(sources).find(text):
        if text[start:end] in as_found or not is_common(text[start:end]):
            yield Mark(start, end, marks[number].label, marks[number].score)


def _names(entity: Entity, is_common: Callable[[str], bool]) -> list[str]:
    def stands_alone(word: str) -> bool:
        return sum(map(str.isalpha, word)) > 1 and not is_common(word)

    if entity.near_miss:
        return [entity.text] if stands_alone(entity.text) else []
    words = []
    if is_person(entity.label):
        words = [word.strip(',"') for word in entity.text.replace("-", " ").split()]
    return [entity.text, *filter(stands_alone, words)]


def merged(text: str, marks: Sequence[Mark]) -> list[Masked]:
    """Join the marks that overlap, and a doubtful word with a neighbour of its label.

    A span has the label of its surest and then longest mark, and equal names have one label.
    """
    groups: list[list[Mark]] = []
    ends: list[int] = []
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end, -mark.score)):
        if groups and mark.end <= ends[-1]:
            groups[-1].append(mark)
        elif groups and (mark.start < ends[-1] or _goes_on(text, groups[-1], ends[-1], mark)):
            groups[-1].append(mark)
            ends[-1] = mark.end
        else:
            groups.append([mark])
            ends.append(mark.end)

    masked = []
    labels: dict[str, str] = {}
    for group, end in zip(groups, ends, strict=True):
        start, chief = group[0].start, max(group, key=lambda m: (m.score, m.end - m.start))
        is_sure = chief.score == SURE
        if is_sure or is_nameable(text, start, end):
            name = fold(text[chief.start : chief.end] if is_sure else text[start:end])
            masked.append(Masked(Span(start, end, labels.setdefault(name, chief.label)), name))
    return masked


def _goes_on(text: str, group: list[Mark], end: int, mark: Mark) -> bool:
    last = group[-1]
    is_doubtful = mark.score < SURE or (last.score < SURE and group[0].score < SURE)
    return is_doubtful and last.label == mark.label and text[end : mark.start] in ("", " ")
