"""Writing Parquet."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from surespan.bulk.formats.parquet import ArrowFields
from surespan.bulk.formats.spool import Spool
from surespan.bulk.results import Results, kept_names
from surespan.bulk.rows import NULL, Fields, Json, Value
from surespan.corpus.encodings import encodable

_ENTITY = pa.struct(
    {
        "text": pa.string(),
        "label": pa.string(),
        "start": pa.int64(),
        "end": pa.int64(),
        "confidence": pa.float64(),
    }
)
_ERROR = pa.struct(dict.fromkeys(("code", "message", "raw"), pa.string()))
_ADDED = pa.schema({"entities": pa.list_(_ENTITY), "model": pa.string(), "error": _ERROR})

_ROW_GROUP_BYTES = 2**21
_BATCH_CHARACTERS = 2**18
_NUMBER = re.compile(r"-?[0-9][-+.eE0-9]{0,30}")


def write_arrow(results: Results, schema: pa.Schema, stream: BinaryIO) -> None:
    """For rows that were read from Parquet, whose columns pass through with their types."""
    ours = "error" in schema.names and schema.field("error").type == _ERROR
    names = kept_names(schema.names, model_is_ours=ours)
    kept = [schema.field(old).with_name(new) for old, new in names.items()]
    # pandas keeps its index and its own types there, by the columns' names.
    unchanged = list(names.values()) == schema.names
    written = pa.schema([*kept, *_ADDED], metadata=schema.metadata if unchanged else None)

    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in results:
            for batch, group in groupby(chunk, lambda result: _arrow(result.row.fields).batch):
                run = list(group)
                rows = batch.arrow.slice(_arrow(run[0].row.fields).index, len(run))
                added = _added_columns([result.added() for result in run])
                yield pa.record_batch([*map(rows.column, names), *added], schema=written)

    _write(batches(), written, stream)


def write_spool(spool: Spool, stream: BinaryIO) -> None:
    """A column is boolean, integer or float if that holds all its values, and string if not."""
    possible = {name: {"bool", "int64", "float64"} for name in spool.columns}
    filled: set[str] = set()
    for fields in spool:
        for name, value in fields.items():
            if possible.get(name) and value != NULL:
                possible[name] &= _types_that_hold(value)
                filled.add(name)
    # In reverse order of name, int64 comes before float64.
    types = {n: max(possible[n] if n in filled else (), default="string") for n in spool.columns}
    schema = pa.schema([*((encodable(name), kind) for name, kind in types.items()), *_ADDED])

    def batch(rows: Sequence[Fields]) -> pa.RecordBatch:
        kept = [[_cell(row.get(name, NULL), kind) for row in rows] for name, kind in types.items()]
        added = [{name: _decoded(row.get(name, NULL)) for name in _ADDED.names} for row in rows]
        return pa.record_batch([*kept, *_added_columns(added)], schema=schema)

    _write(map(batch, _grouped(spool)), schema, stream)


def _write(batches: Iterable[pa.RecordBatch], schema: pa.Schema, stream: BinaryIO) -> None:
    with pq.ParquetWriter(stream, schema) as writer:
        held, size = [], 0
        for batch in batches:
            held.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.Table.from_batches(held))


def _grouped(records: Iterable[Fields]) -> Iterator[list[Fields]]:
    group, size = [], 0
    for fields in records:
        group.append(fields)
        size += sum(len(v.written if isinstance(v, Json) else v) for v in fields.values())
        if size >= _BATCH_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group


def _arrow(fields: Fields) -> ArrowFields:
    assert isinstance(fields, ArrowFields)
    return fields


def _added_columns(rows: Sequence[dict[str, Any]]) -> list[pa.Array]:
    rows = json.loads(encodable(json.dumps(rows, ensure_ascii=False)))
    return [pa.array([row.get(field.name) for row in rows], field.type) for field in _ADDED]


def _types_that_hold(value: Value) -> set[str]:
    if not isinstance(value, Json):
        return set()
    if value.written in ("true", "false"):
        return {"bool"}
    if not _NUMBER.fullmatch(value.written):
        return set()
    number = json.loads(value.written)
    types = {"float64"} if float(number) == number and abs(number) < float("inf") else set()
    return types | {"int64"} if isinstance(number, int) and abs(number) < 2**63 else types


def _cell(value: Value, kind: str) -> Any:
    if kind == "string" and value != NULL:
        return encodable(value.written if isinstance(value, Json) else value)
    number = _decoded(value)
    return float(number) if kind == "float64" and number is not None else number


def _decoded(value: Value) -> Any:
    return json.loads(value.written) if isinstance(value, Json) else value
