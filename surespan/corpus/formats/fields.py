"""What a record holds besides its text and labels."""

import json
import math
from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any

from surespan.corpus.source import Source

# `curid` is the Wikipedia page of a Stockmark sentence.
DOCUMENT_KEYS = ("document", "document_id", "doc_id", "curid")


def fields_of(record: Mapping[str, Any], *, without: Collection[str]) -> dict[str, str]:
    """Return a record's strings and numbers as text, but for the keys `without`."""
    fields = {}
    for key, value in _with_meta(record).items():
        if key in without or key == "document":
            continue
        if isinstance(value, str):
            fields[key] = value
        elif isinstance(value, int | float):
            fields[key] = json.dumps(value)
    return fields


def _with_meta(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Add the values of `meta`, where Prodigy and Doccano keep the user's."""
    meta = record.get("meta")
    if isinstance(meta, Mapping):
        return {**meta, **record}
    return record


def first_key(keys: Iterable[str], record: Container[str]) -> str | None:
    """Return the first of `keys` that a record has."""
    for key in keys:
        if key in record:
            return key
    return None


def document_of(record: Mapping[str, Any], source: Source, place: str) -> str | None:
    """Return the name of a record's document, or None if it has none."""
    values = _with_meta(record)
    key = source.options.document or first_key(DOCUMENT_KEYS, values)
    if key is None:
        return None
    if key not in values:
        raise source.error(place, f"no field {key!r} names the document. {listed(values)}")
    value = values[key]
    if value is None or value == "":
        return None
    # pandas turns a column of ids with a gap in it into floats.
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise source.error(
            place,
            f"{key!r} is {value!r:.40}, but a document is named by a string or an integer. "
            f"Mend it, or name another field: {source.hint('document=FIELD')}",
        )
    return str(value)


def listed(record: Mapping[str, Any]) -> str:
    """Return a sentence that lists a record's fields, for a message."""
    names = [repr(key[:40]) for key in list(record)[:12]]
    return f"Its fields are {', '.join(names) or 'none'}."
