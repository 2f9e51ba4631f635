"""What the routes answer, apart from HTTP itself."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from surespan.extractor import Extractor
from surespan.redaction import Redacted
from surespan.serving import metrics
from surespan.serving.engine import Engine
from surespan.serving.errors import ApiError
from surespan.serving.http.bodies import Posted, too_long
from surespan.serving.http.schemas import (
    CALIBRATED_HEADER,
    ExtractRequest,
    HfRequest,
    ModelReply,
    RedactRequest,
)
from surespan.serving.models import ServedModels
from surespan.serving.settings import Limits
from surespan.spans import Entity, Offsets, Span, length_in

T = TypeVar("T")
S = TypeVar("S", Entity, Span)


@dataclass(frozen=True)
class Reply:
    content: object
    headers: dict[str, str] | None


async def reply_to(request: Posted, models: ServedModels, limits: Limits) -> Reply:
    content: object
    with models.using(None if isinstance(request, HfRequest) else request.model) as engine:
        if isinstance(request, HfRequest):
            content = await hf_reply(engine, request, limits)
        elif isinstance(request, RedactRequest):
            content = await redact_reply(engine, request, limits)
        else:
            content = await extract_reply(engine, request, limits)
    if engine.extractor.manifest.is_calibrated:
        return Reply(content, headers=None)
    # Hugging Face's shape has no place for it in the body.
    return Reply(content, headers={CALIBRATED_HEADER: "false"})


async def extract_reply(engine: Engine, request: ExtractRequest, limits: Limits) -> dict[str, Any]:
    names_a_detector = any(label not in engine.extractor.labels for label in request.labels or ())
    with_source = bool(engine.extractor.rules) or names_a_detector

    def entry(text: str, found: list[Entity]) -> dict[str, Any]:
        entities = in_units(text, found, request.offsets)
        return {"entities": [entity.as_dict(with_source=with_source) for entity in entities]}

    run = partial(
        engine.extract,
        threshold=request.threshold,
        labels=request.labels,
        near_misses=request.near_misses,
    )
    results = await _results(request.texts, limits, run, entry)
    return {**engine.extractor.stamp, "results": results}


async def redact_reply(engine: Engine, request: RedactRequest, limits: Limits) -> dict[str, Any]:
    def entry(text: str, masked: Redacted) -> dict[str, Any]:
        return Redacted(masked.text, in_units(text, masked.redactions, request.offsets)).as_dict()

    run = partial(engine.redact, labels=request.labels, keep=request.keep, style=request.style)
    results = await _results(request.texts, limits, run, entry)
    return {**engine.extractor.stamp, "results": results}


async def _results(
    texts: list[str],
    limits: Limits,
    run: Callable[[list[str]], Awaitable[Sequence[T | ApiError]]],
    entry: Callable[[str, T], dict[str, Any]],
) -> list[dict[str, Any]]:
    """An entry for each text, or the error of one that is too long or fails."""
    errors = [too_long(text, limits) for text in texts]
    accepted = [text for text, error in zip(texts, errors, strict=True) if not error]
    found = iter(await run(accepted))
    results = []
    for text, error in zip(texts, errors, strict=True):
        result = error or next(found)
        if isinstance(result, ApiError):
            metrics.FAILED_TEXTS.labels(result.code).inc()
            results.append(result.body())
        else:
            results.append(entry(text, result))
    return results


async def hf_reply(engine: Engine, request: HfRequest, limits: Limits) -> list[Any]:
    """Answer in Hugging Face's shape, where one text's error has to fail the whole request."""
    known = engine.extractor.all_labels
    ignored = set(request.parameters.ignore_labels or ()) if request.parameters else set()
    if unknown := ignored - {"O", *known}:
        raise ApiError(
            "invalid_request",
            f"'parameters.ignore_labels': the model has no label {min(unknown)!r:.60}. Choose from "
            f"{', '.join(known)}.",
        )
    for text in request.texts:
        if error := too_long(text, limits):
            raise error

    results = []
    for found in await engine.extract(request.texts, None, set(known) - ignored):
        if isinstance(found, ApiError):
            raise found
        results.append([_as_hugging_face(entity) for entity in found])
    return results[0] if isinstance(request.inputs, str) else results


def model_reply(extractor: Extractor, limits: Limits) -> dict[str, Any]:
    described = set(ModelReply.model_fields)
    # Hashed training mentions would let any client test who is in the training data.
    hidden = {"seen"}
    if extractor.manifest.calibration.features == "span/1":
        hidden |= {"usual_familiarity", "label_weights"}
    private = {"calibration": {"span": hidden}}
    reply = ModelReply(
        **extractor.stamp,
        provider=extractor.backend.provider,
        precision=extractor.backend.precision,
        piece_budget=extractor.backend.max_batch_tokens,
        limits=limits,
        masked_labels=extractor.masked_labels,
        rule_labels=extractor.rules.labels if extractor.rules else None,
        **extractor.manifest.model_dump(mode="json", include=described, exclude=private),
    )
    unused = {
        name
        for name, field in ModelReply.model_fields.items()
        if getattr(reply, name) is field.default
    }
    return reply.model_dump(exclude=unused)


def in_units(text: str, entities: Sequence[S], offsets: Offsets) -> list[S]:
    """Count the offsets of entities, which may overlap, in another unit."""
    if offsets == "codepoint" or text.isascii():
        return list(entities)
    edges = sorted(
        {0, *(entity.start for entity in entities), *(entity.end for entity in entities)}
    )
    units = {0: 0}
    for last, this in pairwise(edges):
        units[this] = units[last] + length_in(offsets, text[last:this])
    return [
        replace(entity, start=units[entity.start], end=units[entity.end]) for entity in entities
    ]


def _as_hugging_face(entity: Entity) -> dict[str, Any]:
    renamed = {"entity_group": entity.label, "score": entity.confidence, "word": entity.text}
    return {**renamed, "start": entity.start, "end": entity.end}
