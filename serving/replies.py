"""What the routes answer, apart from HTTP itself."""

from collections.abc import Iterator, Sequence
from typing import Any

from surespan.extractor import Extractor
from surespan.serving.engine import Engine
from surespan.serving.refusals import Refusal
from surespan.serving.schemas import (
    Answer,
    ExtractReply,
    ExtractRequest,
    Failure,
    FoundEntity,
    Offsets,
)
from surespan.serving.settings import Limits
from surespan.spans import Entity

# The codec, and the bytes in one of its units.
_UNITS: dict[Offsets, tuple[str, int]] = {
    "codepoint": ("utf-32-le", 4),
    "utf16": ("utf-16-le", 2),
    "utf8": ("utf-8", 1),
}


async def extract_reply(engine: Engine, request: ExtractRequest, limits: Limits) -> ExtractReply:
    limit = limits.max_text_characters
    accepted = [text if len(text) <= limit else "" for text in request.texts]
    found = await engine.extract(accepted, request.threshold, request.labels)

    results: list[Answer | Failure] = []
    for text, entities in zip(request.texts, found, strict=True):
        if len(text) > limit:
            message = f"the text has {len(text)} characters, and the limit is {limit}. Split it."
            results.append(Refusal("too_large", message).body())
        else:
            results.append(Answer(entities=list(_in_units(text, entities, request.offsets))))
    return ExtractReply(model=engine.extractor.model_id, results=results)


def model_reply(extractor: Extractor, limits: Limits) -> dict[str, Any]:
    described = {"labels", "head", "word_rule", "window", "calibration", "parity", "base_model"}
    # Hashed training mentions would let any client test who is in the training data.
    private = {"calibration": {"span": {"seen"}}}
    return {
        "model": extractor.model_id,
        "provider": extractor.backend.provider,
        "precision": extractor.backend.precision,
        "piece_budget": extractor.backend.piece_budget,
        **extractor.manifest.model_dump(mode="json", include=described, exclude=private),
        "limits": limits.model_dump(),
    }


def _in_units(text: str, entities: Sequence[Entity], offsets: Offsets) -> Iterator[FoundEntity]:
    codec, width = _UNITS[offsets]
    position = start = 0
    for entity in entities:
        start += len(text[position : entity.start].encode(codec)) // width
        position = entity.start
        yield FoundEntity(
            text=entity.text,
            label=entity.label,
            start=start,
            end=start + len(entity.text.encode(codec)) // width,
            confidence=entity.confidence,
        )
