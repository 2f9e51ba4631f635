"""Writing a job's rows as Parquet. Importing this needs pyarrow."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, BinaryIO, TypeVar, get_type_hints

import pyarrow as pa
import pyarrow.parquet as pq
import simplejson

from surespan.bulk.rows import OutputChunks, kept_names
from surespan.bulk.writing import Spool, as_cell
from surespan.io.json_rows import Number, to_json
from surespan.io.rows import RowError
from surespan.io.text import encodable
from surespan.spans import Entity

T = TypeVar("T")

_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
_ENTITY = pa.struct({name: _ARROW_TYPES[kind] for name, kind in get_type_hints(Entity).items()})
_ERROR = pa.struct(dict.fromkeys(RowError._fields, pa.string()))
_ADDED = pa.schema({"entities": pa.list_(_ENTITY), "model": pa.string(), "error": _ERROR})

_ROW_GROUP_BYTES = 2**21
_BATCH_CHARACTERS = 2**18
_SHORT_NUMBER = re.compile(r"-?[0-9][-+.eE0-9]{0,30}")


def write_arrow_rows(chunks: OutputChunks, schema: pa.Schema, stream: BinaryIO) -> None:
    """Write rows that were read from Parquet. Their columns pass through with their types."""
    model_is_ours = "error" in schema.names and schema.field("error").type == _ERROR
    names = kept_names(schema.names, model_is_ours=model_is_ours)
    kept = [schema.field(old).with_name(new) for old, new in names.items()]
    # pandas keeps its index and its own types there, by the columns' names.
    metadata = schema.metadata if list(names.values()) == schema.names else None
    written = pa.schema([*kept, *_ADDED], metadata=metadata)

    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in chunks:
            pairs: list[tuple[Any, Any]] = [(done.row.fields, done.added()) for done in chunk]
            for _, group in groupby(pairs, lambda pair: id(pair[0].batch)):
                rows, added = zip(*group, strict=True)
                old = rows[0].batch.slice(rows[0].index, len(rows))
                yield pa.record_batch([*map(old.column, names), *_added(added)], schema=written)

    _write(batches(), written, stream)


def write_spool(spool: Spool, stream: BinaryIO) -> None:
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
    schema = pa.schema([*kept, *_ADDED])

    def batch(rows: Sequence[dict[str, Any]]) -> pa.RecordBatch:
        columns = [[_cell(row.get(name), kind) for row in rows] for name, kind in kinds.items()]
        added = [{name: row.get(name) for name in _ADDED.names} for row in rows]
        return pa.record_batch([*columns, *_added(added)], schema=schema)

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


def _added(rows: Sequence[dict[str, Any]]) -> list[pa.Array]:
    # Through JSON, which gives plain numbers and lets lone surrogates be replaced at any depth.
    rows = json.loads(encodable(simplejson.dumps(rows, ensure_ascii=False)))
    return [pa.array([row.get(field.name) for row in rows], field.type) for field in _ADDED]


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
