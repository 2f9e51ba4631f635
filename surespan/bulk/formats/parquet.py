"""Reading Parquet, a few rows at a time."""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from surespan.bulk.rows import Json, Problem, Row, Source, Value, find_field, missing_field
from surespan.errors import InputError, first_line

_BATCH_ROWS = 256
_BATCH_BYTES = 2**20
_TEXT_TYPES = ("string", "binary")


class Batch:
    """Its columns become Python's values only if the output is not Parquet."""

    def __init__(self, arrow: pa.RecordBatch, name: str) -> None:
        self.arrow = arrow
        self._name = name

    @cached_property
    def columns(self) -> dict[str, list[Value]]:
        with _reading(self._name):
            return dict(zip(self.arrow.schema.names, map(_values, self.arrow), strict=True))


class ArrowFields(Mapping[str, Value]):
    def __init__(self, batch: Batch, index: int) -> None:
        self.batch, self.index = batch, index

    def __getitem__(self, name: str) -> Value:
        return self.batch.columns[name][self.index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.batch.columns)

    def __len__(self) -> int:
        return len(self.batch.columns)


def read_parquet(
    file: Path | BinaryIO, *, name: str, text_field: str, constants: Mapping[str, str] = {}
) -> Source:
    """`constants` are added to each row, unless the file has such a column."""
    with _reading(name):
        # Otherwise it holds a whole row group, which may be the whole file.
        reader = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        schema, total = reader.schema_arrow, reader.metadata.num_rows
        added = {key: value for key, value in constants.items() if key not in schema.names}
        for key in added:
            schema = schema.append(pa.field(key, pa.string()))
        column = _text_column(schema, name, text_field)
    number = 0

    def rows() -> Iterator[Row]:
        nonlocal number
        with _reading(name), reader:
            for arrow in _batches(reader):
                for key, value in added.items():
                    arrow = arrow.append_column(key, pa.repeat(value, len(arrow)))
                batch, size = Batch(arrow, name), arrow.nbytes // max(len(arrow), 1)
                for index, text in enumerate(_texts(arrow.column(column), column)):
                    number += 1
                    yield Row(f"row {number}", ArrowFields(batch, index), text, size)

    return Source(
        rows=rows(), columns=schema.names, arrow_schema=schema, share=lambda: number / max(total, 1)
    )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"cannot read {name} as Parquet ({first_line(error)}). Write or copy it again."
        ) from None


def _text_column(schema: pa.Schema, name: str, text_field: str) -> str:
    if len(set(schema.names)) < len(schema.names):
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    column = find_field(schema.names, text_field)
    if column is None:
        raise InputError(f"{name}: {missing_field(schema.names, text_field)}")
    kind = schema.field(column).type
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if not (pa.types.is_null(kind) or str(kind).removeprefix("large_").startswith(_TEXT_TYPES)):
        raise InputError(
            f"{name}: the column {column!r} holds {kind}. Name one of strings with --text-field."
        )
    return column


def _batches(reader: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    for index in range(reader.num_row_groups):
        group = reader.metadata.row_group(index)
        fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        size = max(1, min(_BATCH_ROWS, fitting))
        yield from reader.iter_batches(size, row_groups=[index], use_threads=False)


def _texts(column: pa.Array, name: str) -> Iterator[str | Problem]:
    """By way of bytes, as nothing makes a writer check that its strings are UTF-8."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    for raw in column.cast(pa.large_binary()).to_pylist():
        if raw is None:
            yield Problem("no_text", f"{name!r} is null. A text must be a string.")
            continue
        try:
            yield raw.decode()
        except UnicodeDecodeError:
            yield Problem("undecodable", f"{name!r} is not UTF-8. Write the file again.")


def _values(column: pa.Array) -> list[Value]:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        # Python's datetime has no nanoseconds, and no year past 9999.
        return [_value(v and v.replace(" ", "T")) for v in column.cast(pa.string()).to_pylist()]
    if str(column.type).removeprefix("large_").startswith("string"):
        raws = column.cast(pa.large_binary()).to_pylist()
        return [_value(None if raw is None else raw.decode(errors="replace")) for raw in raws]
    return [_value(value) for value in column.to_pylist()]


def _value(value: Any) -> Value:
    if isinstance(value, Decimal):
        return Json(str(value))
    plain = _plain(value)
    return plain if isinstance(plain, str) else Json(json.dumps(plain, ensure_ascii=False))


def _plain(value: Any) -> Any:
    """In the types that JSON has."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
