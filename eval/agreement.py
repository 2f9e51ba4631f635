"""How far two copies of a model agree, for the parity gate and the device report."""

from collections.abc import Sequence

from surespan.eval.metrics import judge
from surespan.spans import Entity

EntitiesByText = Sequence[list[Entity]]


def span_agreement(expected: EntitiesByText, found: EntitiesByText) -> float | None:
    """Return the F1 of `found`, with the spans of `expected` as gold. None if neither has any."""
    gold = []
    for entities in expected:
        gold.append([entity.span for entity in entities])
    return judge(found, gold).scores().f1


def confidence_changes(expected: EntitiesByText, found: EntitiesByText) -> list[float]:
    """Return the absolute change in confidence, from 0 to 1, of each span that both have."""
    changes = []
    for expected_entities, found_entities in zip(expected, found, strict=True):
        known = {entity.span: entity.confidence for entity in expected_entities}
        for entity in found_entities:
            if entity.span in known:
                changes.append(abs(entity.confidence - known[entity.span]))
    return changes
