"""From what a model has found to what the routes answer."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeVar

from surespan.extractor import Extractor
from surespan.redaction import Redacted
from surespan.serving import metrics
from surespan.serving.errors import ApiError
from surespan.serving.http.schemas import (
    ExtractReply,
    HfEntity,
    HfParameters,
    ModelReply,
    RedactReply,
)
from surespan.serving.settings import Limits
from surespan.spans import Entity, Offsets, Span, length_in

S = TypeVar("S", Entity, Span)


def extract_reply(
    extractor: Extractor,
    texts: Sequence[str],
    found: Sequence[list[Entity] | ApiError],
    *,
    labels: Collection[str] | None,
    offsets: Offsets,
) -> ExtractReply:
    """Make the reply of `/extract`.

    Args:
        extractor: The model that answered.
        texts: The request's texts.
        found: The entities of each text, or its error.
        labels: The labels that were asked for. If one is a detector's, each entity has a `source`.
        offsets: The unit of `start` and `end`.
    """
    names_a_detector = labels is not None and not set(labels).issubset(extractor.labels)
    with_source = bool(extractor.rules) or names_a_detector
    results = []
    for text, result in zip(texts, found, strict=True):
        if isinstance(result, ApiError):
            results.append(_error_entry(result))
            continue
        entities = in_units(text, result, offsets)
        results.append({"entities": [e.as_dict(with_source=with_source) for e in entities]})
    return ExtractReply(**extractor.stamp, results=results)


def redact_reply(
    extractor: Extractor,
    texts: Sequence[str],
    masked: Sequence[Redacted | ApiError],
    *,
    offsets: Offsets,
) -> RedactReply:
    """Make the reply of `/redact`.

    Args:
        extractor: The model that answered.
        texts: The request's texts.
        masked: The masked form of each text, or its error.
        offsets: The unit of `start` and `end`.
    """
    results = []
    for text, result in zip(texts, masked, strict=True):
        if isinstance(result, ApiError):
            results.append(_error_entry(result))
            continue
        redactions = in_units(text, result.redactions, offsets)
        results.append({"text": result.text, "redactions": redactions})
    return RedactReply(**extractor.stamp, results=results)


def _error_entry(error: ApiError) -> dict[str, Any]:
    metrics.FAILED_TEXTS.labels(error.code).inc()
    return error.body()


def labels_not_ignored(extractor: Extractor, parameters: HfParameters | None) -> set[str]:
    """Return the labels that a request to `/hf` wants, or raise ApiError for an unknown one."""
    known = extractor.all_labels
    if parameters is None or parameters.ignore_labels is None:
        return set(known)
    ignored = set(parameters.ignore_labels) - {"O"}
    if unknown := ignored.difference(known):
        raise ApiError(
            "invalid_request",
            f"'parameters.ignore_labels': the model has no label {min(unknown)!r:.60}. Choose from "
            f"{', '.join(known)}.",
        )
    return set(known) - ignored


def hf_reply(found: Sequence[list[Entity] | ApiError]) -> list[list[HfEntity]]:
    """Put each text's entities in Hugging Face's shape, where one text's error fails them all."""
    results = []
    for result in found:
        if isinstance(result, ApiError):
            raise result
        results.append([_as_hugging_face(entity) for entity in result])
    return results


def _as_hugging_face(entity: Entity) -> HfEntity:
    return HfEntity(
        entity_group=entity.label,
        score=entity.confidence,
        word=entity.text,
        start=entity.start,
        end=entity.end,
    )


def model_reply(extractor: Extractor, limits: Limits) -> dict[str, Any]:
    """Describe a model for `/model`, without the optional fields that it has no use for."""
    # Hashed training mentions would let any client test who is in the training data.
    span = extractor.manifest.calibration.span
    hidden = {"seen"}
    if extractor.manifest.calibration.features == "span/1":
        hidden |= {"usual_familiarity", "label_weights"}
    if not (span and span.early_stages):
        hidden.add("early_stages")
    from_manifest = extractor.manifest.model_dump(
        mode="json", include=set(ModelReply.model_fields), exclude={"calibration": {"span": hidden}}
    )
    if len(extractor.manifest.stages) == 1:
        del from_manifest["effort"]
    reply = ModelReply(
        **extractor.stamp,
        provider=extractor.backend.provider,
        precision=extractor.backend.precision,
        piece_budget=extractor.backend.max_batch_tokens,
        limits=limits,
        masked_labels=extractor.masked_labels,
        rule_labels=extractor.rules.labels if extractor.rules else None,
        **from_manifest,
    )
    unused = set()
    for name, field in ModelReply.model_fields.items():
        if getattr(reply, name) is field.default:
            unused.add(name)
    return reply.model_dump(exclude=unused)


def in_units(text: str, entities: Sequence[S], offsets: Offsets) -> list[S]:
    """Count the offsets of entities, which may overlap, in another unit."""
    if offsets == "codepoint" or text.isascii():
        return list(entities)
    edges = {0}
    for entity in entities:
        edges.update((entity.start, entity.end))
    units = {0: 0}
    for last, this in pairwise(sorted(edges)):
        units[this] = units[last] + length_in(offsets, text[last:this])
    return [replace(span, start=units[span.start], end=units[span.end]) for span in entities]
