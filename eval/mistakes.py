"""What kind of mistakes a model makes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal, get_args

from surespan.spans import Entity, Example, Span

Kind = Literal["type", "boundary", "missed", "spurious"]


@dataclass(frozen=True)
class Mistake:
    """A wrong entity and the gold spans that it touches, or a gold span that nothing touches."""

    kind: Kind
    text: str
    entity: Entity | None
    gold: tuple[Span, ...]


def find_mistakes(
    predicted: Sequence[Sequence[Entity]], examples: Sequence[Example]
) -> list[Mistake]:
    """List each example's wrong entities, and then its missed ones.

    Args:
        predicted: Each example's entities.
        examples: The texts and their gold spans.
    """
    mistakes = []
    for entities, example in zip(predicted, examples, strict=True):
        gold = set(example.entities)
        # A gold span that some entity got right explains no other.
        unfound = sorted(gold - {entity.span for entity in entities})
        untouched = set(unfound)
        for entity in entities:
            if entity.span in gold:
                continue
            touched = [span for span in unfound if span.overlaps(entity.span)]
            mistakes.append(Mistake(_kind(entity, touched), example.text, entity, tuple(touched)))
            untouched.difference_update(touched)
        for span in sorted(untouched):
            mistakes.append(Mistake("missed", example.text, None, (span,)))
    return mistakes


def _kind(wrong: Entity, touched: list[Span]) -> Kind:
    if not touched:
        return "spurious"
    for span in touched:
        if span.start == wrong.start and span.end == wrong.end:
            return "type"
    return "boundary"


def count_kinds(mistakes: Sequence[Mistake]) -> dict[str, int]:
    counts = Counter(mistake.kind for mistake in mistakes)
    return {kind: counts[kind] for kind in get_args(Kind)}


def confusions(
    predicted: Sequence[Sequence[Entity]], examples: Sequence[Example]
) -> Counter[tuple[str | None, str | None]]:
    """Count (gold label, predicted label) pairs. None stands for no span with those edges."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for entities, example in zip(predicted, examples, strict=True):
        gold = set(example.entities)
        found = {entity.span for entity in entities}
        for span in gold & found:
            counts[span.label, span.label] += 1
        missed = _labels_by_edges(gold - found)
        wrong = _labels_by_edges(found - gold)
        for edges in missed.keys() | wrong.keys():
            counts.update(zip_longest(missed[edges], wrong[edges]))
    return counts


def _labels_by_edges(spans: set[Span]) -> defaultdict[tuple[int, int], list[str]]:
    labels = defaultdict(list)
    for span in sorted(spans):
        labels[span.start, span.end].append(span.label)
    return labels
