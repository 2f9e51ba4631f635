"""Writing a job's rows as Parquet. Importing this needs pyarrow."""

import json
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import simplejson

from surespan.bulk.masked_columns import maskable, masked_column, pandas_metadata
from surespan.bulk.rows import BulkInput, Layout, OutputChunks, OutputRow, kept_names
from surespan.bulk.spool import Spool, as_cell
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


def write_parquet(
    chunks: OutputChunks,
    stream: BinaryIO,
    *,
    source: BulkInput,
    layout: Layout,
    scratch: Path | None,
) -> None:
    """Write rows with their input's types if that was Parquet, or else with types that fit.

    The arguments are those of `write_rows`.
    """
    if source.arrow_schema is not None:
        _write_typed_rows(chunks, source.arrow_schema, layout, stream)
        return
    with tempfile.TemporaryFile(dir=scratch) as file:
        _write_untyped_rows(Spool(chunks, source, layout, file), layout, stream)


def _write_typed_rows(
    chunks: OutputChunks, input_schema: pa.Schema, layout: Layout, stream: BinaryIO
) -> None:
    model_is_ours = "error" in input_schema.names and input_schema.field("error").type == _ERROR
    names = kept_names(input_schema.names, layout.added, model_is_ours=model_is_ours)
    # The output's columns, by their names in the input.
    kept: dict[str, pa.Field] = {}
    for old_name, new_name in names.items():
        column = input_schema.field(old_name).with_name(layout.rename(new_name))
        if layout.is_masked:
            column = maskable(column)
        kept[old_name] = column

    # pandas keeps its index and its types in the metadata, by the columns' names.
    metadata = None
    if [column.name for column in kept.values()] == input_schema.names:
        metadata = input_schema.metadata
    if layout.is_masked:
        metadata = pandas_metadata(metadata or {})
    schema = pa.schema([*kept.values(), *_added_schema(layout)], metadata=metadata)

    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in chunks:
            for _, rows in groupby(chunk, _input_batch_id):
                yield pa.record_batch(_typed_columns(list(rows), kept, layout), schema=schema)

    _write_batches(batches(), schema, stream)


def _input_batch_id(output_row: Any) -> int:
    return id(output_row.row.fields.batch)


def _typed_columns(
    rows: list[OutputRow], kept: dict[str, pa.Field], layout: Layout
) -> list[pa.Array]:
    """Return the output's columns for rows that follow each other in one batch of the input."""
    first: Any = rows[0].row.fields
    original = first.batch.slice(first.index, len(rows))
    columns = []
    for name, field in kept.items():
        column = original.column(name)
        if layout.is_masked:
            column = masked_column(column, name, rows, field.type)
        columns.append(column)
    added = [row.added(layout) for row in rows]
    return columns + _added_columns(added, layout)


def _write_untyped_rows(spool: Spool, layout: Layout, stream: BinaryIO) -> None:
    types = _column_types(spool)
    kept = [(encodable(name), _ARROW_TYPES[kind]) for name, kind in types.items()]
    schema = pa.schema([*kept, *_added_schema(layout)])

    def batches() -> Iterator[pa.RecordBatch]:
        for rows in _grouped(spool, lambda fields: len(to_json(fields)), _BATCH_CHARACTERS):
            columns = []
            for name, kind in types.items():
                columns.append([_cell(row.get(name), kind) for row in rows])
            yield pa.record_batch(columns + _added_columns(rows, layout), schema=schema)

    _write_batches(batches(), schema, stream)


def _column_types(spool: Spool) -> dict[str, type]:
    """Choose boolean, integer or float where that holds all of a column's values, else string."""
    possible: dict[str, set[type]] = {}
    for fields in spool:
        for name, value in fields.items():
            if value is not None:
                holding = _types_that_hold(value)
                possible[name] = possible.get(name, holding) & holding

    types: dict[str, type] = dict.fromkeys(spool.kept_columns, str)
    for name in types:
        for kind in (bool, int, float):
            if kind in possible.get(name, ()):
                types[name] = kind
                break
    return types


def _types_that_hold(value: Any) -> set[type]:
    if isinstance(value, bool):
        return {bool}
    if not isinstance(value, Number) or not _SHORT_NUMBER.fullmatch(value.encoded_json):
        return set()
    number = json.loads(value.encoded_json)
    types: set[type] = set()
    if float(number) == number and math.isfinite(number):
        types.add(float)
    if isinstance(number, int) and abs(number) < 2**63:
        types.add(int)
    return types


def _cell(value: Any, kind: type) -> Any:
    if value is None or kind is bool:
        return value
    return kind(as_cell(value))


def _added_schema(layout: Layout) -> pa.Schema:
    item = pa.struct({name: _ARROW_TYPES[_ITEM_TYPES.get(name, str)] for name in layout.item})
    types = {
        layout.list_name: pa.list_(item),
        "calibrated": pa.bool_(),
        "model": pa.string(),
        "error": _ERROR,
    }
    return pa.schema([(name, types[name]) for name in layout.added])


def _added_columns(rows: Sequence[dict[str, Any]], layout: Layout) -> list[pa.Array]:
    columns = []
    for field in _added_schema(layout):
        values = [row.get(field.name) for row in rows]
        # Through JSON, which gives plain numbers and lets lone surrogates be replaced at any depth.
        plain = json.loads(encodable(simplejson.dumps(values, ensure_ascii=False)))
        columns.append(pa.array(plain, field.type))
    return columns


def _write_batches(batches: Iterable[pa.RecordBatch], schema: pa.Schema, stream: BinaryIO) -> None:
    with pq.ParquetWriter(stream, schema) as writer:
        for group in _grouped(batches, lambda batch: batch.nbytes, _ROW_GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group))


def _grouped(items: Iterable[T], size_of: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Yield lists of items. Each ends with the item that brings its size to `limit`."""
    group: list[T] = []
    size = 0
    for item in items:
        group.append(item)
        size += size_of(item)
        if size >= limit:
            yield group
            group = []
            size = 0
    if group:
        yield group
