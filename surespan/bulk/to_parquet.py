"""Writing a job's rows as Parquet. Importing this needs pyarrow."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import simplejson

from surespan.bulk.rows import ADDED_BY_REDACT, Layout, OutputChunks, OutputRow, kept_names
from surespan.bulk.writing import Spool, as_cell
from surespan.io.json_rows import Number, to_json
from surespan.io.rows import RowError
from surespan.io.text import encodable

T = TypeVar("T")

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
# The fields of an entity or a redaction that are no strings.
_ITEM_TYPES = {"start": int, "end": int, "confidence": float, "near_miss": bool}
_ERROR = pa.struct(dict.fromkeys(RowError._fields, pa.string()))

_ROW_GROUP_BYTES = 2**21
_BATCH_CHARACTERS = 2**18
_SHORT_NUMBER = re.compile(r"-?[0-9][-+.eE0-9]{0,30}")


def write_arrow_rows(
    chunks: OutputChunks, schema: pa.Schema, layout: Layout, stream: BinaryIO
) -> None:
    """Write rows that were read from Parquet. Their columns pass through with their types."""
    model_is_ours = "error" in schema.names and schema.field("error").type == _ERROR
    names = kept_names(schema.names, layout.added, model_is_ours=model_is_ours)
    names = {old: layout.rename(new) for old, new in names.items()}
    kept = [schema.field(old).with_name(new) for old, new in names.items()]
    # pandas keeps its index and its own types there, by the columns' names.
    metadata = schema.metadata if list(names.values()) == schema.names else None
    if layout.added == ADDED_BY_REDACT:
        kept = list(map(_maskable, kept))
        metadata = _index_and_types(metadata or {})
    written = pa.schema([*kept, *_added_schema(layout)], metadata=metadata)

    def batch(rows: list[OutputRow]) -> pa.RecordBatch:
        first: Any = rows[0].row.fields
        old = first.batch.slice(first.index, len(rows))
        columns = [old.column(name) for name in names]
        if layout.added == ADDED_BY_REDACT:
            for number, name in enumerate(names):
                columns[number] = _masked_column(columns[number], name, rows, kept[number].type)
        added = _added([own.added(layout) for own in rows], layout)
        return pa.record_batch([*columns, *added], schema=written)

    def batch_of(done: Any) -> int:
        return id(done.row.fields.batch)

    groups = (list(rows) for chunk in chunks for _, rows in groupby(chunk, batch_of))
    _write(map(batch, groups), written, stream)


def _index_and_types(metadata: dict[bytes, bytes]) -> dict[bytes, str]:
    """Keep what pandas needs. Any other metadata is text that is not masked."""
    if b"pandas" not in metadata:
        return {}
    described = json.loads(metadata[b"pandas"])
    described.pop("attributes", None)
    return {b"pandas": json.dumps(described)}


def _maskable(column: pa.Field) -> pa.Field:
    """A masked value may be null, and a dictionary would keep the values that were replaced."""
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return pa.field(column.name, kind)


def _masked_column(old: pa.Array, name: str, rows: list[OutputRow], kind: pa.DataType) -> pa.Array:
    if "dictionary" not in str(old.type) and not any(name in row.replaced for row in rows):
        return old
    values = []
    for cell, row in zip(old, rows, strict=True):
        if name not in row.replaced:
            values.append(cell.as_py())
        elif row.replaced[name] is None or pa.types.is_string(kind):
            values.append(row.replaced[name])
        else:
            values.append(_with_type(cell.as_py(), row.row.fields[name], row.replaced[name]))
    return pa.array(values, kind)


def _with_type(value: Any, before: Any, after: Any) -> Any:
    """Make in an Arrow `value` the changes from `before` to `after`, which are its JSON forms."""
    if after is None:
        return None
    if after == before:
        return value
    if isinstance(value, dict):
        return {key: _with_type(item, before[key], after[key]) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_with_type, value, before, after))
    if isinstance(after, Number):
        return value
    # A number has no room for a placeholder, and a nested one may not be null.
    if isinstance(before, Number):
        return 0
    return after if isinstance(value, str) else None


def write_spool(spool: Spool, layout: Layout, stream: BinaryIO) -> None:
    """Write a column as boolean, integer or float if that holds all its values, else as string."""
    possible: dict[str, set[type]] = {}
    for fields in spool:
        for name, value in fields.items():
            if value is not None:
                types = _types_that_hold(value)
                possible[name] = possible.get(name, types) & types
    kinds = {
        name: next((kind for kind in (bool, int, float) if kind in possible.get(name, ())), str)
        for name in spool.kept_columns
    }
    kept = [(encodable(name), _ARROW_TYPES[kind]) for name, kind in kinds.items()]
    schema = pa.schema([*kept, *_added_schema(layout)])

    def batch(rows: Sequence[dict[str, Any]]) -> pa.RecordBatch:
        columns = [[_cell(row.get(name), kind) for row in rows] for name, kind in kinds.items()]
        added = [{name: row.get(name) for name in layout.added} for row in rows]
        return pa.record_batch([*columns, *_added(added, layout)], schema=schema)

    groups = _grouped(spool, lambda fields: len(to_json(fields)), _BATCH_CHARACTERS)
    _write(map(batch, groups), schema, stream)


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, stream: BinaryIO) -> None:
    with pq.ParquetWriter(stream, schema) as writer:
        for group in _grouped(batches, lambda batch: batch.nbytes, _ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def _grouped(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    group, size = [], 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= limit:
            yield group
            group, size = [], 0
    if group:
        yield group


def _added_schema(layout: Layout) -> pa.Schema:
    item = pa.struct({name: _ARROW_TYPES[_ITEM_TYPES.get(name, str)] for name in layout.item})
    types = {"calibrated": pa.bool_(), "model": pa.string(), "error": _ERROR}
    return pa.schema([(name, types.get(name, pa.list_(item))) for name in layout.added])


def _added(rows: Sequence[dict[str, Any]], layout: Layout) -> list[pa.Array]:
    # Through JSON, which gives plain numbers and lets lone surrogates be replaced at any depth.
    rows = json.loads(encodable(simplejson.dumps(rows, ensure_ascii=False)))
    return [
        pa.array([row.get(own.name) for row in rows], own.type) for own in _added_schema(layout)
    ]


def _types_that_hold(value: Any) -> set[type]:
    if isinstance(value, bool):
        return {bool}
    if not isinstance(value, Number) or not _SHORT_NUMBER.fullmatch(value.encoded_json):
        return set()
    number, types = json.loads(value.encoded_json), set[type]()
    if float(number) == number and abs(number) < float("inf"):
        types.add(float)
    if isinstance(number, int) and abs(number) < 2**63:
        types.add(int)
    return types


def _cell(value: Any, kind: type) -> Any:
    if value is None or kind is bool:
        return value
    return kind(as_cell(value))
