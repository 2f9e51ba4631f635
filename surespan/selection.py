"""Which of the model's findings `extract` returns: thresholds, then rules, then labels."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

from surespan.decoder import Query
from surespan.errors import InputError
from surespan.rules import Rules
from surespan.spans import Entity, NearMiss


@dataclass(frozen=True)
class Selector:
    """The last step of `extract`. Call it with a text and what the model found in it.

    Args:
        query: What to ask the model.
        thresholds: The lowest confidence to return, by label.
        are_stored: Whether the thresholds came with the model, and not from the caller.
        labels: The labels to return, or None for all.
        rules: What adds matches and drops terms, if anything.
    """

    query: Query
    thresholds: Mapping[str, float]
    are_stored: bool
    labels: frozenset[str] | None
    rules: Rules | None

    def __call__(self, text: str, found: list[Entity]) -> list[Entity]:
        if self.thresholds:
            found = list(self._passing(found))
        if self.rules:
            found = self.rules.apply(text, found)
        if self.query.near_misses:
            found = sorted(found, key=lambda entity: (entity.start, entity.end, entity.near_miss))
        if self.labels is None:
            return found
        return [entity for entity in found if entity.label in self.labels]

    def _passing(self, found: list[Entity]) -> Iterator[Entity]:
        for entity in found:
            if entity.source == "rule" or entity.confidence >= self.thresholds.get(entity.label, 0):
                yield entity
            elif self.query.near_misses and self.are_stored:
                # A goal for precision would hide every near miss. What it rejects joins them.
                yield NearMiss(entity.text, *entity.without_text())


def check_threshold(threshold: float | None) -> None:
    """Raise InputError unless a threshold is None, or a number from 0 to 1."""
    if threshold is None:
        return
    if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
        raise InputError(f"threshold {threshold!r} is not a confidence. Give one from 0 to 1.")


def checked_labels(
    labels: Iterable[str], known: Sequence[str], *, name: str = "labels"
) -> frozenset[str]:
    """Return labels as a set, or raise InputError.

    Args:
        labels: What the caller gave.
        known: The labels that may be given.
        name: What the message calls the argument.
    """
    if isinstance(labels, str):
        raise InputError(f"{name} is the string {labels!r}. Give a list: [{labels!r}].")
    listed = list(labels)
    for label in listed:
        if label not in known:
            raise InputError(
                f"the model has no label {label!r:.60}. Choose from {', '.join(known)}."
            )
    return frozenset(listed)
