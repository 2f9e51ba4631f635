"""Putting masked values back into the typed columns of a Parquet input. This needs pyarrow."""

import json
from typing import Any

import pyarrow as pa

from surespan.bulk.rows import OutputRow
from surespan.io.json_rows import Number


def maskable(column: pa.Field) -> pa.Field:
    """Make a column nullable, and drop its dictionary, which would keep the replaced values."""
    if pa.types.is_dictionary(column.type):
        return pa.field(column.name, column.type.value_type)
    return pa.field(column.name, column.type)


def pandas_metadata(metadata: dict[bytes, bytes]) -> dict[bytes, str]:
    """Keep the index and types that pandas needs. Any other metadata is text that is not masked."""
    if b"pandas" not in metadata:
        return {}
    described = json.loads(metadata[b"pandas"])
    described.pop("attributes", None)
    return {b"pandas": json.dumps(described)}


def masked_column(
    original: pa.Array, name: str, rows: list[OutputRow], arrow_type: pa.DataType
) -> pa.Array:
    """Return a column with the values that its rows replace.

    Args:
        original: The input's values, one for each row.
        name: The column's name in the input.
        rows: The rows, whose `replaced` has the masked values as JSON.
        arrow_type: The column's type, from `maskable`.
    """
    is_changed = any(name in row.replaced for row in rows)
    if not is_changed and "dictionary" not in str(original.type):
        return original
    values = []
    for cell, row in zip(original, rows, strict=True):
        if name not in row.replaced:
            values.append(cell.as_py())
        elif row.replaced[name] is None or pa.types.is_string(arrow_type):
            values.append(row.replaced[name])
        else:
            values.append(_with_changes(cell.as_py(), row.row.fields[name], row.replaced[name]))
    return pa.array(values, arrow_type)


def _with_changes(value: Any, before: Any, after: Any) -> Any:
    """Make in an Arrow `value` the changes from `before` to `after`, which are its JSON forms."""
    if after is None:
        return None
    if after == before:
        return value
    if isinstance(value, dict):
        return {key: _with_changes(item, before[key], after[key]) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_with_changes, value, before, after))
    if isinstance(after, Number):
        return value
    # A number has no room for a placeholder, and a nested one may not be null.
    if isinstance(before, Number):
        return 0
    if isinstance(value, str):
        return after
    return None
