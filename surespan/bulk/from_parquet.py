"""The rows of a bulk job from Parquet."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

from surespan.bulk.rows import BulkInput, InputRow
from surespan.bulk.text_field import missing_field
from surespan.errors import InputError
from surespan.extras import require
from surespan.io.csv_lines import find_column
from surespan.io.rows import Row, RowError

# The Arrow types that a text may have.
_TEXT_TYPE = re.compile(r"(dictionary<values=)?(large_)?(string|binary|null)")


def open_parquet(
    file: Path | BinaryIO,
    name: str,
    *,
    text_field: str,
    needs_text: bool,
    constants: Mapping[str, str] | None = None,
) -> BulkInput:
    """Check a Parquet file's columns, and open its rows.

    Args:
        file: Its path, or a stream that can seek.
        name: What messages call it.
        text_field, needs_text: As in `ReadOptions`.
        constants: Columns to add, each with one value for all rows.
    """
    require("pyarrow", extra="parquet", purpose=f"Reading {name}")
    # Imported here, as it needs the [parquet] extra.
    from surespan.io.parquet import read_parquet

    schema, row_count, rows = read_parquet(file, name=name, constants=constants or {})
    if len(set(schema.names)) < len(schema.names):
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    column = find_column(schema.names, text_field)
    if column is None and needs_text:
        raise InputError(f"{name}: {missing_field(schema.names, text_field)}")
    if column is not None:
        arrow_type = str(schema.field(column).type)
        if not _TEXT_TYPE.match(arrow_type):
            problem = f"the column {column!r} holds {arrow_type}"
            raise InputError(f"{name}: {problem}. Name one of strings with --text-field.")
    return BulkInput(
        rows=(InputRow(row.place, row.value, _text_of(row, column), row.size) for row in rows),
        columns=schema.names,
        arrow_schema=schema,
        share=lambda rows_read: rows_read / max(row_count, 1),
    )


def _text_of(row: Row, column: str | None) -> str | RowError:
    raw: bytes | None = None
    if column is not None:
        raw = row.value.bytes_of(column)
    if raw is None:
        return RowError("no_text", f"{column!r} is null. A text must be a string.")
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return RowError("undecodable", f"{column!r} is not UTF-8. Write the file again.")
