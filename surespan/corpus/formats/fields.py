"""What a record holds besides its text and labels."""

import json
import math
from collections.abc import Collection, Mapping
from typing import Any

from surespan.corpus.source import Source

# `curid` is the Wikipedia page of a Stockmark sentence.
DOCUMENT_KEYS = ("document", "document_id", "doc_id", "curid")


def fields_of(record: Mapping[str, Any], *, without: Collection[str]) -> dict[str, str]:
    """The plain values as text, with those of `meta`, where Prodigy and Doccano keep the user's."""
    meta = record.get("meta")
    values = {**meta, **record} if isinstance(meta, Mapping) else record
    return {
        key: value if isinstance(value, str) else json.dumps(value)
        for key, value in values.items()
        if key not in without and key != "document" and isinstance(value, str | int | float)
    }


def document_of(record: Mapping[str, Any], source: Source, place: str) -> str | None:
    meta = record.get("meta")
    values = {**meta, **record} if isinstance(meta, Mapping) else record
    key = source.options.document or next((k for k in DOCUMENT_KEYS if k in values), None)
    if key is None:
        return None
    if key not in values:
        raise source.error(place, f"no field {key!r} names the document. {listed(values)}")
    value = values[key]
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        # pandas turns a column of ids with a gap in it into floats.
        value = None if math.isnan(value) else int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | None):
        raise source.error(
            place,
            f"{key!r} is {value!r:.40}, but a document is named by a string or an integer. "
            f"Mend it, or name another field: {source.hint('document=FIELD')}",
        )
    return None if value in (None, "") else str(value)


def listed(record: Mapping[str, Any]) -> str:
    return f"Its fields are {', '.join(repr(key[:40]) for key in list(record)[:12]) or 'none'}."
