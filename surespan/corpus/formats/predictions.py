"""Recognising the rows that `predict` wrote, which may be trained on but are never gold."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from surespan.corpus.corpus import PREDICTED_BY
from surespan.corpus.source import Placed, Source
from surespan.io.csv_rows import unescape_cell
from surespan.spans import Entity

_MODEL_ID = re.compile(r"[0-9a-f]{16}")
# A person who rates a span types 0.9 or 0.75, and never more digits than this.
_TYPED_DIGITS = 3


def with_predictions_marked(records: Sequence[Placed], source: Source) -> Iterator[Placed]:
    """Give `predict`'s rows the field `PREDICTED_BY`, and leave out what is no answer in them."""
    for place, record in records:
        if _model_id(record) and record.get("redactions"):
            raise source.error(
                place,
                "`redact` masked this text, so no offset or label of the original fits it. Give "
                "the original, or label the masked text and delete its `redactions`.",
            )
    is_ours = source.options.spans in (None, "entities")
    if not is_ours or not any(_holds_predictions(record) for _, record in records):
        yield from records
        return
    for place, record in records:
        model = _model_id(record)
        entities = record.get("entities")
        if model and not entities and record.get("error"):
            source.note(place, "left out a row on which `predict` failed")
        elif _holds_predictions(record) or (model and entities == []):
            found = []
            for entity in record["entities"]:
                if not _is_near_miss(entity):
                    found.append(entity)
            if found != entities:
                source.note(place, "left out the near misses that `predict` added")
            yield place, {**record, "entities": found, PREDICTED_BY: model or "a model"}
        else:
            yield place, record


def unescaped(record: dict[str, Any], source: Source) -> dict[str, Any]:
    """Take off the apostrophe that `predict` puts before a text in CSV. Offsets do not count it."""
    key = source.options.text or "text"
    if _model_id(record) and "entities" in record and isinstance(record.get(key), str):
        return {**record, key: unescape_cell(record[key], is_text=True)}
    return record


def _model_id(record: Mapping[str, Any]) -> str | None:
    model = record.get("model")
    if isinstance(model, str) and _MODEL_ID.fullmatch(model):
        return model
    return None


def _holds_predictions(record: Mapping[str, Any]) -> bool:
    """Tell whether an entity has a confidence beside our model id, or one that was computed."""
    entities = record.get("entities")
    if not isinstance(entities, list):
        return False
    for entity in entities:
        has_confidence = isinstance(entity, dict) and "confidence" in entity
        if has_confidence and (_model_id(record) or _is_computed(entity)):
            return True
    return False


def _is_computed(entity: dict[str, Any]) -> bool:
    confidence = entity["confidence"]
    if not isinstance(confidence, float) or not entity.keys() >= set(Entity.__slots__):
        return False
    # A typed 0.9 that was stored as a float32 is off in its eighth digit.
    return abs(confidence - round(confidence, _TYPED_DIGITS)) > 1e-7


def _is_near_miss(entity: Any) -> bool:
    return isinstance(entity, dict) and entity.get("near_miss") is True
