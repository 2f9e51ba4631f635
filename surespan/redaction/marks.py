"""What to mask: all that was found, wherever it recurs, merged into spans that do not overlap."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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
        """Mark an entity at every threshold, and a doubtful word up to its probability."""
        score = entity.confidence if entity.near_miss else SURE
        return cls(entity.start, entity.end, entity.label, score)


class Masked(NamedTuple):
    """A span to replace, and the name in it as `fold` gives it, without the doubtful words."""

    span: Span
    name: str


@dataclass(slots=True)
class _Group:
    """Marks that become one span, in order of start."""

    marks: list[Mark]
    end: int


def recurrences(
    text: str, found: Sequence[Entity], is_common: Callable[[str], bool]
) -> Iterator[Mark]:
    """Yield each place where a name, or a word of a person's name, stands in any case.

    Args:
        text: The text to search.
        found: What is to be masked in it so far.
        is_common: Knows the everyday lower-case words, so that "May" does not take "may" with it.
    """
    # By its folded form, the surest mark of each name.
    surest: dict[str, Mark] = {}
    spellings = set()
    for entity in found:
        mark = Mark.of(entity)
        for name in _names(entity, is_common):
            spellings.add(name)
            folded = fold(name)
            if folded and (folded not in surest or surest[folded].score < mark.score):
                surest[folded] = mark
    if not surest:
        return
    marks = list(surest.values())
    for number, start, end in TermMatcher(surest).find(text):
        spelling = text[start:end]
        if spelling in spellings or not is_common(spelling):
            yield Mark(start, end, marks[number].label, marks[number].score)


def _names(entity: Entity, is_common: Callable[[str], bool]) -> Iterator[str]:
    """Yield what to look for elsewhere: an entity's text, and each word of a person's name."""

    def stands_alone(word: str) -> bool:
        return sum(map(str.isalpha, word)) > 1 and not is_common(word)

    if entity.near_miss:
        if stands_alone(entity.text):
            yield entity.text
        return
    yield entity.text
    if is_person(entity.label):
        for written in entity.text.replace("-", " ").split():
            word = written.strip(',"')
            if stands_alone(word):
                yield word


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
            name = fold(text[best.start : best.end])
        elif is_nameable(text, start, group.end):
            name = fold(text[start : group.end])
        else:
            continue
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
