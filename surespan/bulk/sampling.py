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
    """Yield each text that is not blank, and warn at the end of the rows that had none.

    Args:
        rows: An input's rows.
        name: What messages call the input.

    Raises:
        InputError: No row has a text.
    """
    good = bad = 0
    first_error = "It has no rows, or only blank ones."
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
    """Read a stream once, and return a sample of its texts in random order.

    Args:
        texts: Any number of texts, each of which has the same chance.
        size: About how many bytes of memory the sample may take.
        random: What draws it.
    """
    # A heap of random keys, of which the highest stay.
    kept: list[tuple[float, str]] = []
    held = 0
    for text in texts:
        heapq.heappush(kept, (random.random(), text))
        held += _cost(text)
        # The text that passes the size stays, or a long one would have less chance than a short.
        while held - _cost(kept[0][1]) >= size:
            _, dropped = heapq.heappop(kept)
            held -= _cost(dropped)
    return [text for _, text in sorted(kept, reverse=True)]


def _cost(text: str) -> int:
    return len(text) + _OVERHEAD
