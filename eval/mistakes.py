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
    mistakes = []
    for entities, example in zip(predicted, examples, strict=True):
        gold, right = set(example.entities), {entity.span for entity in entities}
        touched = gold & right
        # A gold span that some entity got right explains no other.
        unfound = sorted(gold - right)
        for entity in entities:
            if entity.span in gold:
                continue
            under = [s for s in unfound if s.start < entity.end and entity.start < s.end]
            same_edges = any((s.start, s.end) == (entity.start, entity.end) for s in under)
            kind: Kind = "boundary" if under else "spurious"
            if same_edges:
                kind = "type"
            mistakes.append(Mistake(kind, example.text, entity, tuple(under)))
            touched.update(under)
        mistakes += [Mistake("missed", example.text, None, (s,)) for s in sorted(gold - touched)]
    return mistakes


def count_kinds(mistakes: Sequence[Mistake]) -> dict[str, int]:
    counts = Counter(mistake.kind for mistake in mistakes)
    return {kind: counts[kind] for kind in get_args(Kind)}


def confusions(
    predicted: Sequence[Sequence[Entity]], examples: Sequence[Example]
) -> Counter[tuple[str | None, str | None]]:
    """Count (gold label, predicted label) pairs. None stands for no span with those edges."""
    counts: Counter[tuple[str | None, str | None]] = Counter()
    for entities, example in zip(predicted, examples, strict=True):
        gold, found = set(example.entities), {entity.span for entity in entities}
        counts.update((span.label, span.label) for span in gold & found)
        wrong: dict[tuple[int, int], tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for span in sorted(gold ^ found):
            wrong[span.start, span.end][span in found].append(span.label)
        counts.update(pair for labels in wrong.values() for pair in zip_longest(*labels))
    return counts
