"""Parquet and Arrow files as rows. Importing this needs pyarrow."""

import base64
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
import simplejson

from surespan.errors import InputError, first_line
from surespan.io.json_rows import EXACT, Number
from surespan.io.limits import CORPUS, ROW
from surespan.io.rows import Row

_BATCH_ROWS = 256
_BATCH_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class ArrowRow(Mapping[str, Any]):
    """One row of a batch. A cell becomes a JSON value only when it is asked for."""

    batch: pa.RecordBatch
    index: int
    file: str

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.batch.schema.names))

    def __len__(self) -> int:
        return len(self.batch.schema)

    def __getitem__(self, column: str) -> Any:
        cell = self._cell(column)
        with arrow_errors(self.file):
            if not cell.is_valid:
                return None
            if pa.types.is_timestamp(cell.type) or pa.types.is_date(cell.type):
                # Python's datetime has no nanoseconds, and no year past 9999.
                return cell.cast(pa.string()).as_py().replace(" ", "T")
            if "string" in str(cell.type) and not pa.types.is_nested(cell.type):
                return cell.as_buffer().to_pybytes().decode(errors="replace")
            value = cell.as_py()
        if isinstance(value, Decimal):
            return Number(str(value))
        options: dict[str, Any] = {"ignore_nan": True, "use_decimal": False, "encoding": None}
        return EXACT.decode(simplejson.dumps(value, default=_as_text, **options))

    def bytes_of(self, column: str) -> bytes | None:
        """Return a cell of strings or bytes undecoded, since its writer need not check UTF-8."""
        cell = self._cell(column)
        if not cell.is_valid:
            return None
        return bytes(cell.as_buffer())

    def _cell(self, column: str) -> pa.Scalar:
        cell = self.batch[column][self.index]
        if pa.types.is_dictionary(cell.type) and cell.is_valid:
            return cell.value
        return cell


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


@contextmanager
def arrow_errors(name: str) -> Iterator[None]:
    """Turn what pyarrow raises for a damaged file into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError, AttributeError) as error:
        problem = f"cannot read {name} as Parquet or Arrow ({first_line(error)!r})"
        raise InputError(f"{problem}. Write or copy it again.") from None


def read_parquet(
    file: Path | BinaryIO, *, name: str, constants: Mapping[str, str]
) -> tuple[pa.Schema, int, Iterator[Row]]:
    """Return the schema, the number of rows and the rows, which are read a few at a time.

    Args:
        file: A Parquet file, or a stream of one that can seek.
        name: The file's, for messages.
        constants: Cells to add to each row, unless the file has such a column.
    """
    with arrow_errors(name):
        # Otherwise it holds a whole row group, which may be the whole file.
        reader = pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
        schema = reader.schema_arrow
        stored_columns = set(schema.names)
    added = {}
    for key, value in constants.items():
        if key not in stored_columns:
            added[key] = value
            schema = schema.append(pa.field(key, pa.string()))

    def rows() -> Iterator[Row]:
        number = 0
        with arrow_errors(name), reader:
            for batch in _batches(reader, name):
                for key, value in added.items():
                    batch = batch.append_column(key, pa.repeat(value, len(batch)))
                size = batch.nbytes // max(len(batch), 1)
                for index in range(len(batch)):
                    number += 1
                    yield Row(f"row {number}", ArrowRow(batch, index, name), size)

    return schema, reader.metadata.num_rows, rows()


def _batches(reader: pq.ParquetFile, name: str) -> Iterator[pa.RecordBatch]:
    """Read a few rows at a time. What a group says of its size is checked before it is unpacked."""
    done = 0
    for index in range(reader.num_row_groups):
        group = reader.metadata.row_group(index)
        ROW.check(group.total_byte_size // max(group.num_rows, 1), f"{name}, from row {done + 1}")
        fitting = _BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
        size = max(1, min(_BATCH_ROWS, fitting))
        for batch in reader.iter_batches(size, row_groups=[index], use_threads=False):
            if batch.nbytes > ROW.most:
                for row in range(len(batch)):
                    ROW.check(batch.slice(row, 1).nbytes, f"{name}, row {done + row + 1}")
            done += len(batch)
            yield batch


def read_table(content: bytes, name: str) -> pa.Table:
    """Read a whole Parquet file, Arrow file or Arrow stream. Call it inside `arrow_errors`."""
    buffer = pa.BufferReader(content)
    if content.startswith(b"PAR1"):
        reader = pq.ParquetFile(buffer)
        schema = reader.schema_arrow
        unread = _batches(reader, name)
    elif content.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(buffer)
        schema = reader.schema
        unread = map(reader.get_batch, range(reader.num_record_batches))
    else:
        unread = reader = pa.ipc.open_stream(buffer)
        schema = reader.schema
    batches = []
    size = 0
    for batch in unread:
        batch.validate(full=True)
        batches.append(batch)
        size += batch.nbytes
        CORPUS.check(size, name)
    return pa.Table.from_batches(batches, schema)
