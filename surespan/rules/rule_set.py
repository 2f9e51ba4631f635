"""Applying rules to a text, and settling their overlaps with the model's entities."""

import copy
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, Self, TypeVar, get_args

from surespan.errors import InputError
from surespan.io.files import PathName
from surespan.rules.file import Builtin, RulesFile, Terms, read_rules
from surespan.spans import Entity, RuleMatch
from surespan.text.terms import TermMatcher, fold

Finder = Callable[[str], Iterator[tuple[int, int]]]
# The labels of the built-in detectors.
DETECTORS: tuple[Builtin, ...] = get_args(Builtin)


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
        # Here, as RE2 is slow to import.
        from surespan.rules.patterns import UserPattern

        self.written, self.files = written, list(files)
        # In this order they win a tie.
        self._finders: list[tuple[str, Finder]] = [
            *((own.label, UserPattern(own)) for own in written.patterns),
            *((own.label, _term_finder(own)) for own in written.lists),
            *self._detectors(written.builtin),
        ]
        self._never = [(own.label, _term_finder(own)) for own in written.never]

    @property
    def labels(self) -> list[str]:
        return sorted({label for label, _ in self._finders})

    def with_detectors(self, names: Iterable[Builtin]) -> Self:
        """Return these rules with more built-in detectors. Nothing is compiled again."""
        added = [name for name in names if name not in self.written.builtin]
        wider = copy.copy(self)
        wider.written = self.written.model_copy(update={"builtin": self.written.builtin + added})
        wider._finders = [*self._finders, *self._detectors(added)]
        return wider

    def _detectors(self, names: Iterable[Builtin]) -> list[tuple[str, Finder]]:
        # Here, as their libraries take a tenth of a second to import.
        from surespan.rules.builtin import builtin_finder

        return [(name, builtin_finder(name, self.written.phone_regions)) for name in names]

    @classmethod
    def read(cls, path: PathName) -> Self:
        """Read a YAML file of rules. The lists that it names are found from its own folder."""
        return cls(*read_rules(Path(path).expanduser()))

    def as_json(self) -> str:
        """The rules with their lists, for a process that may not have the files."""
        return json.dumps(self.written.model_dump())

    @classmethod
    def from_json(cls, written: str) -> Self:
        return cls(RulesFile.model_validate(json.loads(written)))

    def check_labels(self, of_model: Sequence[str]) -> None:
        """Refuse a `never` that could have no effect."""
        known = sorted({*of_model, *self.labels, *DETECTORS})
        for label, _ in self._never:
            if label is not None and label not in known:
                raise InputError(
                    f"`never` has the label {label!r}, which neither the model nor a rule has. "
                    f"Choose from {', '.join(known)}, or leave it out for all."
                )

    def matches(self, text: str) -> list[Entity]:
        """Every match of every rule, overlapping ones included."""
        return [
            RuleMatch(text[start:end], label, start, end)
            for label, finder in self._finders
            for start, end in finder(text)
        ]

    def allowed(self, text: str, entities: list[S]) -> list[S]:
        """Leave out the entities that lie wholly inside terms of `never`."""
        for label, finder in self._never if entities else ():
            free = set(outside(text, list(finder(text)), entities))
            entities = [e for e in entities if label not in (None, e.label) or e in free]
        return entities

    def apply(self, text: str, found: Iterable[Entity]) -> list[Entity]:
        """Join the matches with the model's entities, in order of position.

        Where a match overlaps another or an entity, the longer stays, and of equals the match.
        Near misses take no part in that.
        """
        by_rule, by_any, kept = bytearray(len(text)), bytearray(len(text)), []
        entities = self.allowed(text, [*self.matches(text), *found])
        for entity in sorted(entities, key=lambda entity: entity.start - entity.end):
            start, end, is_match = entity.start, entity.end, entity.source == "rule"
            if not entity.near_miss:
                if 1 in (by_any if is_match else by_rule)[start:end]:
                    continue
                _cover(by_any, start, end)
                if is_match:
                    _cover(by_rule, start, end)
            kept.append(entity)
        return sorted(kept, key=lambda entity: (entity.start, entity.end))


def outside(text: str, stretches: Sequence[tuple[int, int]], spans: list[S]) -> list[S]:
    """Leave out the spans that lie wholly inside the stretches."""
    if not stretches:
        return spans
    covered = bytearray(len(text))
    for start, end in stretches:
        _cover(covered, start, end)
    return [span for span in spans if 0 in covered[span.start : span.end]]


def _cover(covered: bytearray, start: int, end: int) -> None:
    covered[start:end] = b"\1" * (end - start)


def _term_finder(listed: Terms) -> Finder:
    terms = set(map(partial(fold, ignore_case=listed.ignore_case), listed.terms)) - {""}
    if not terms:
        raise InputError(f"the terms {listed.terms!r:.60} are blank. Write at least one.")
    matcher = TermMatcher(terms, ignore_case=listed.ignore_case)
    return lambda text: ((start, end) for _, start, end in matcher.find(text))
