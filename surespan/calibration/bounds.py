"""Lower confidence bounds on a share of entities, where outcomes repeat within a document."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

LEVEL = 0.95

# A count for each document.
Counts = NDArray[np.number]


def shown_share(entities: Counts, right: Counts, least_effect: float) -> float:
    """Return the share of right entities that a sample shows, at a confidence of `LEVEL`.

    Args:
        entities, right: How many entities each document has, and how many of them are right.
        least_effect: The lowest design effect to assume, whatever the sample's is.
    """
    if (entities == right).all():
        return lower_bound(entities, right, least_effect)
    # A sample that happens to lack hard documents looks both good and even, which is when a bound
    # fails. So its worst document counts twice.
    worst = np.argmax(entities * right.sum() / entities.sum() - right)
    entities = np.append(entities, entities[worst])
    right = np.append(right, right[worst])
    return lower_bound(entities, right, max(least_effect, design_effect(entities, right)))


def design_effect(entities: Counts, right: Counts) -> float:
    """Return how many entities are worth one independent one, as a document repeats mistakes."""
    share = right.sum() / entities.sum()
    documents = len(entities)
    if documents < 2 or share in (0, 1):
        # Nothing shows that a document's entities are not all right or wrong together.
        return float((entities**2).sum() / entities.sum())
    spread = ((right - share * entities) ** 2).sum() * documents / (documents - 1)
    return max(1.0, float(spread / (entities.sum() * share * (1 - share))))


def lower_bound(entities: Counts, right: Counts, effect: float) -> float:
    """Return Korn and Graubard's bound: Clopper-Pearson on the effective number of entities."""
    if len(entities) < 2 or not right.any():
        return 0.0
    total = entities.sum()
    share = right.sum() / total
    by_entities, by_documents = special.stdtrit([total - 1, len(entities) - 1], LEVEL)
    size = total / effect * (by_entities / by_documents) ** 2
    return float(special.betaincinv(size * share, size * (1 - share) + 1, 1 - LEVEL))
