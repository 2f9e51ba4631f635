"""What the model says of a chunk's texts."""

import json
from collections.abc import Callable, Iterator, Sequence

from surespan.backends.overlap import overlapped
from surespan.bulk.rows import Answer, Chunk
from surespan.decoder import ENTITIES, Query
from surespan.errors import BackendError
from surespan.extractor import Extractor
from surespan.io.rows import RowError
from surespan.spans import Entity, NearMiss

# Gives each chunk back, in order, with an answer for each of its texts. It may read ahead.
AnswerChunks = Callable[[Iterator[Chunk]], Iterator[tuple[Chunk, list[Answer]]]]
# Gives the engine for a query, in this process or on Ray.
MakeEngine = Callable[[Query], AnswerChunks]


def in_process(extractor: Extractor, query: Query = ENTITIES) -> AnswerChunks:
    """Return the engine that answers chunks in this process, a few at a time."""

    def answered(chunk: Chunk) -> tuple[Chunk, list[Answer]]:
        return chunk, answer(extractor, chunk.texts, query)

    return lambda chunks: overlapped(answered, chunks, extractor.backend)


def answer(extractor: Extractor, texts: Sequence[str], query: Query = ENTITIES) -> list[Answer]:
    """Run the model on texts, and halve them on a failure until the text at fault is alone.

    Returns:
        For each text, what the model found or a RowError.

    Raises:
        BackendError: The model fails whatever the text.
    """
    try:
        return list(extractor.find(texts, query))
    except BackendError as error:
        if len(texts) == 1:
            # This raises if the text is not to blame.
            extractor.find(["a"])
            return [RowError("model_failed", str(error))]
    except MemoryError:
        if len(texts) == 1:
            size = f"a text of {len(texts[0])} characters"
            return [RowError("model_failed", f"memory ran out on {size}. Split it.")]
    middle = len(texts) // 2
    return answer(extractor, texts[:middle], query) + answer(extractor, texts[middle:], query)


def pack(answers: Sequence[Answer]) -> bytes:
    """Write answers as one line of JSON, which holds none of the texts."""
    packed: list[object] = []
    for found in answers:
        if isinstance(found, RowError):
            packed.append(found._asdict())
        else:
            packed.append([_packed_entity(entity) for entity in found])
    return json.dumps(packed, separators=(",", ":")).encode()


def unpack(packed: bytes, texts: Sequence[str]) -> list[Answer]:
    """Read what `pack` wrote of the answers for `texts`."""
    answers: list[Answer] = []
    for text, found in zip(texts, json.loads(packed), strict=True):
        if isinstance(found, dict):
            answers.append(RowError(**found))
        else:
            answers.append([_unpacked_entity(text, *values) for values in found])
    return answers


def _packed_entity(entity: Entity) -> list[object]:
    values = entity.without_text()
    if entity.near_miss:
        values.append(1)
    return values


def _unpacked_entity(
    text: str, label: str, start: int, end: int, confidence: float, near_miss: int = 0
) -> Entity:
    kind = NearMiss if near_miss else Entity
    return kind.in_text(text, label, start, end, confidence)
