"""A fair sample of the texts of an input of any size."""

import heapq
import logging
from collections.abc import Iterable, Iterator
from random import Random

from surespan.bulk.rows import InputRow
from surespan.errors import InputError
from surespan.formatting import counted

logger = logging.getLogger(__name__)

# About what a string costs in memory besides its characters.
_OVERHEAD = 100


def texts_of(rows: Iterable[InputRow], name: str) -> Iterator[str]:
    """Yield each text that is not blank, and say how many rows had none."""
    good, bad, first_error = 0, 0, "It has no rows, or only blank ones."
    for row in rows:
        if not isinstance(row.text, str):
            if not bad:
                first_error = f"{name}, {row.place}: {row.text.message}"
            bad += 1
        elif row.text.strip():
            good += 1
            yield row.text
    if not good:
        raise InputError(f"{name} has no text that can be used. {first_error}")
    if bad:
        logger.warning("Passing over %s. The first is %s", counted(bad, "bad row"), first_error)


def sample_texts(texts: Iterable[str], *, size: int, random: Random) -> list[str]:
    """Read a stream once, and return texts of about `size` bytes from it, in random order."""
    kept: list[tuple[float, str]] = []
    held = 0
    for text in texts:
        heapq.heappush(kept, (random.random(), text))
        held += len(text) + _OVERHEAD
        # The text that passes the size stays, or a long one would have less chance than a short.
        while held - len(kept[0][1]) - _OVERHEAD >= size:
            held -= len(heapq.heappop(kept)[1]) + _OVERHEAD
    return [text for _, text in sorted(kept, reverse=True)]
