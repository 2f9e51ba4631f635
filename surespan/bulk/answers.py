"""What the model says of a chunk's texts."""

import json
from collections.abc import Callable, Iterator, Sequence

from surespan.bulk.rows import Chunk, Problem, Row
from surespan.errors import BackendError
from surespan.extractor import Extractor
from surespan.spans import Entity

# Every entity, with no threshold.
Answer = list[Entity] | Problem
# Gives each chunk back, in order, with an answer for each of its texts. It may read ahead.
Engine = Callable[[Iterator[Chunk]], Iterator[tuple[Chunk, list[Answer]]]]


def in_process(extractor: Extractor) -> Engine:
    return lambda chunks: ((chunk, answer(extractor, chunk.texts)) for chunk in chunks)


def answer(extractor: Extractor, texts: Sequence[str]) -> list[Answer]:
    """A text that fails alone gets a Problem. A backend that fails on anything raises."""
    try:
        return list(extractor.extract(texts, threshold=0))
    except BackendError as error:
        if len(texts) == 1:
            extractor.extract(["a"])
            return [Problem("model_failed", str(error))]
    middle = len(texts) // 2
    return answer(extractor, texts[:middle]) + answer(extractor, texts[middle:])


def paired(chunk: Chunk, answers: Sequence[Answer]) -> Iterator[tuple[Row, Answer]]:
    """Every row, with the bad ones that the model never saw."""
    given = iter(answers)
    return ((row, next(given) if isinstance(row.text, str) else row.text) for row in chunk.rows)


def pack(answers: Sequence[Answer]) -> bytes:
    """One line, which holds none of the texts."""
    packed = [
        found._asdict()
        if isinstance(found, Problem)
        else [(entity.label, entity.start, entity.end, entity.confidence) for entity in found]
        for found in answers
    ]
    return json.dumps(packed, separators=(",", ":")).encode()


def unpack(packed: bytes, texts: Sequence[str]) -> list[Answer]:
    return [
        Problem(**found)
        if isinstance(found, dict)
        else [Entity(text[start:end], label, start, end, p) for label, start, end, p in found]
        for text, found in zip(texts, json.loads(packed), strict=True)
    ]
