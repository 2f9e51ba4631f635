"""Which texts are worth labelling: those with the most expected mistakes for each word."""

import heapq
from collections.abc import Iterator, Sequence, Set

from surespan.spans import Entity

# Opening a text costs a person about as much as reading this many words.
_OVERHEAD = 5
# Text without spaces is counted at a word for so many characters.
_LONGEST_WORD = 12


def worth(text: str, entities: Sequence[Entity], chosen_words: Set[str] = frozenset()) -> float:
    """Return a text's expected wrong entities for each word, without names that are chosen already.

    Args:
        text, entities: A text, and what the model found in it.
        chosen_words: The words of the entities in the texts that were chosen before it.
    """
    doubt = 0.0
    for entity in entities:
        words = _words(entity)
        doubt += (1 - entity.confidence) * len(words - chosen_words) / len(words)
    return doubt / (max(len(text.split()), len(text) // _LONGEST_WORD) + _OVERHEAD)


def by_worth(texts: Sequence[tuple[str, Sequence[Entity]]]) -> Iterator[int]:
    """Yield the index of each text, next the one that adds most to those before it."""
    chosen_words: set[str] = set()
    # A text's worth only falls, so one that still leads once it is brought up to date is the best.
    heap = [(-worth(*text), index) for index, text in enumerate(texts)]
    heapq.heapify(heap)
    while heap:
        _, index = heapq.heappop(heap)
        now = -worth(*texts[index], chosen_words), index
        if heap and now > heap[0]:
            heapq.heappush(heap, now)
            continue
        for entity in texts[index][1]:
            chosen_words |= _words(entity)
        yield index


def _words(entity: Entity) -> set[str]:
    return set(entity.text.casefold().split())
