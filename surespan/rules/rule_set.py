"""Applying rules to a text, and settling their overlaps with the model's entities."""

import copy
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol, Self, TypeVar, get_args

from surespan.errors import InputError
from surespan.io.files import PathName
from surespan.rules.file import Builtin, Finder, RulesFile, Terms, read_rules
from surespan.spans import Entity, RuleMatch
from surespan.text.reading import Reading
from surespan.text.terms import TermMatcher, fold

# The labels of the built-in detectors.
DETECTORS: tuple[Builtin, ...] = get_args(Builtin)
_LONGEST_CUE = 40


class _Labelled(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str: ...


S = TypeVar("S", bound=_Labelled)


class Rules:
    """Compiled rules. Threads may share them.

    Args:
        written: The rules, with every list's terms written out.
        files: The files that they came from, which no output may replace.
    """

    def __init__(self, written: RulesFile, files: Sequence[Path] = ()) -> None:
        # Imported here, as RE2 would slow the start of every command.
        from surespan.rules.patterns import UserPattern

        self.written = written
        self.files = list(files)
        # In this order they win a tie.
        self._finders: list[tuple[str, Finder]] = []
        for pattern in written.patterns:
            self._finders.append((pattern.label, UserPattern(pattern)))
        for names in written.lists:
            self._finders.append((names.label, _term_finder(names)))
        self._detectors = self._built_in(written.builtin)
        self._never = [(terms.label, _term_finder(terms)) for terms in written.never]

    @property
    def labels(self) -> list[str]:
        """The labels that a match can have, sorted."""
        return sorted({label for label, _ in self._finders + self._detectors})

    def with_detectors(self, names: Iterable[Builtin]) -> Self:
        """Return these rules with more built-in detectors. Nothing is compiled again."""
        added = [name for name in names if name not in self.written.builtin]
        wider = copy.copy(self)
        wider.written = self.written.model_copy(update={"builtin": self.written.builtin + added})
        wider._detectors = self._built_in(wider.written.builtin)
        return wider

    def _built_in(self, names: Sequence[Builtin]) -> list[tuple[str, Finder]]:
        # Imported here, as their libraries take a tenth of a second.
        from surespan.rules.builtin import builtin_finders

        finders = builtin_finders(self.written.phone_regions)
        return [(name, finders[name]) for name in DETECTORS if name in names]

    @classmethod
    def read(cls, path: PathName) -> Self:
        """Read a YAML file of rules. The lists that it names are found from its own folder."""
        return cls(*read_rules(Path(path).expanduser()))

    def as_json(self) -> str:
        """Write the rules with their lists, for a process that may not have the files."""
        return json.dumps(self.written.model_dump())

    @classmethod
    def from_json(cls, written: str) -> Self:
        """Compile what `as_json` wrote."""
        return cls(RulesFile.model_validate(json.loads(written)))

    def check_labels(self, of_model: Sequence[str]) -> None:
        """Refuse a `never` that could have no effect, given the labels `of_model`."""
        known = sorted({*of_model, *self.labels, *DETECTORS})
        for label, _ in self._never:
            if label is not None and label not in known:
                raise InputError(
                    f"`never` has the label {label!r}, which neither the model nor a rule has. "
                    f"Choose from {', '.join(known)}, or leave it out for all."
                )

    def matches(self, text: str, field: str = "") -> list[Entity]:
        """Find every match of every rule, overlapping ones included.

        Args:
            text: As it is written. The rules find what it says once it is decoded.
            field: The name of the column or key that holds it, which is a cue for the detectors.
        """
        reading = Reading(text)
        found = []
        for label, finder in self._finders:
            for start, end in finder(reading.text):
                found.append((label, *reading.written_span(start, end)))
            # A user's pattern may spell an escape out.
            if reading.text != text:
                found += [(label, start, end) for start, end in finder(text)]

        cue = f"{field[-_LONGEST_CUE:]}: " if field else ""
        cued = cue + reading.text
        for label, finder in self._detectors:
            for start, end in finder(cued):
                if end > len(cue):
                    span = reading.written_span(max(start - len(cue), 0), end - len(cue))
                    found.append((label, *span))
        distinct = dict.fromkeys(found)
        return [RuleMatch(text[start:end], label, start, end) for label, start, end in distinct]

    def allowed(self, text: str, spans: list[S]) -> list[S]:
        """Leave out the spans of a text that lie wholly inside terms of `never`."""
        if not spans:
            return spans
        for label, finder in self._never:
            not_inside = outside(text, list(finder(text)), spans)
            if label is None:
                spans = not_inside
            else:
                spared = set(not_inside)
                spans = [span for span in spans if span.label != label or span in spared]
        return spans

    def apply(self, text: str, found: Iterable[Entity]) -> list[Entity]:
        """Join the matches in a text with what the model `found` there, in order of position.

        Where a match overlaps another or an entity, the longer stays, and of equals the match.
        Near misses take no part in that.
        """
        entities = self.allowed(text, [*self.matches(text), *found])
        longest_first = sorted(entities, key=lambda entity: entity.start - entity.end)
        # A 1 for each character that is taken so far.
        taken_by_match = bytearray(len(text))
        taken_by_any = bytearray(len(text))
        kept = []
        for entity in longest_first:
            start, end = entity.start, entity.end
            if entity.near_miss:
                kept.append(entity)
            elif entity.source == "rule":
                if 1 not in taken_by_any[start:end]:
                    kept.append(entity)
                    _cover(taken_by_any, start, end)
                    _cover(taken_by_match, start, end)
            # The model's entities may overlap each other, as nested ones do.
            elif 1 not in taken_by_match[start:end]:
                kept.append(entity)
                _cover(taken_by_any, start, end)
        return sorted(kept, key=lambda entity: (entity.start, entity.end))


def outside(text: str, stretches: Sequence[tuple[int, int]], spans: list[S]) -> list[S]:
    """Leave out the spans that lie wholly inside some stretches.

    Args:
        text: What both are offsets in.
        stretches: Each one's start and end. Those that touch or overlap count as one.
        spans: Anything with a start, an end and a label.
    """
    if not stretches:
        return spans
    covered = bytearray(len(text))
    for start, end in stretches:
        _cover(covered, start, end)
    return [span for span in spans if 0 in covered[span.start : span.end]]


def _cover(covered: bytearray, start: int, end: int) -> None:
    covered[start:end] = b"\1" * (end - start)


def _term_finder(listed: Terms) -> Finder:
    terms = {fold(term, ignore_case=listed.ignore_case) for term in listed.terms}
    terms.discard("")
    if not terms:
        raise InputError(f"the terms {listed.terms!r:.60} are blank. Write at least one.")
    matcher = TermMatcher(terms, ignore_case=listed.ignore_case)

    def find(text: str) -> Iterator[tuple[int, int]]:
        for _, start, end in matcher.find(text):
            yield start, end

    return find
