"""Writing a job's rows in the format that the output's name asks for."""

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal, cast, get_args

from surespan.bulk.reading import format_by_name, suffix_of
from surespan.bulk.rows import BulkInput, Layout, OutputChunks
from surespan.bulk.spool import Spool, as_cell
from surespan.errors import InputError, check_choice
from surespan.extras import require
from surespan.io.csv_lines import find_column
from surespan.io.csv_rows import escape_cell, write_csv
from surespan.io.json_rows import to_json

OutputFormat = Literal["auto", "jsonl", "json", "csv", "parquet"]

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".rtf", ".zip", ".zst", ".xz", ".bz2")


def output_format(out: Path, asked: OutputFormat, *, fallback: str = "jsonl") -> str:
    """Choose the format to write.

    Args:
        out: The output, whose name decides where `asked` is "auto".
        asked: The user's choice.
        fallback: The format for a name that shows none.
    """
    check_choice("output format", asked, get_args(OutputFormat))
    chosen: str
    if asked != "auto":
        chosen = asked
    elif out.suffix.lower() in _NOT_WRITTEN:
        raise InputError(f"cannot write {out.suffix} files. End --out in .jsonl, .csv or .parquet.")
    elif suffix_of(out) == ".json":
        chosen = "json"
    else:
        chosen = format_by_name(out) or fallback
    if chosen == "parquet":
        require("pyarrow", extra="parquet", purpose="Writing Parquet")
    return chosen


def write_rows(
    chunks: OutputChunks,
    stream: BinaryIO,
    *,
    out: Path,
    format: str,
    source: BulkInput,
    layout: Layout,
    scratch: Path | None,
) -> None:
    """Write a job's rows, a chunk at a time.

    Args:
        chunks: The rows, in order.
        stream: Where to write.
        out: The output's name. A .gz compresses, and a .tsv separates by tabs.
        format: What `output_format` chose, or "text" for masked prose.
        source: The input, whose columns, types and separator the output keeps.
        layout: What the job adds to each row.
        scratch: The folder in which a table's rows may wait. None is the system's.
    """
    with ExitStack() as stack:
        if out.suffix.lower() == ".gz":
            compressed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0)
            stream = cast(BinaryIO, stack.enter_context(compressed))
        if format == "text":
            _write_text(chunks, layout, stream)
        elif format == "json":
            _write_json_list(chunks, layout, stream)
        elif format == "jsonl":
            _write_json_lines(chunks, layout, stream)
        elif format == "parquet":
            # Imported here, as it needs the [parquet] extra.
            from surespan.bulk.to_parquet import write_parquet

            write_parquet(chunks, stream, source=source, layout=layout, scratch=scratch)
        else:
            with tempfile.TemporaryFile(dir=scratch) as file:
                write_csv(
                    _csv_rows(Spool(chunks, source, layout, file), layout),
                    stream,
                    separator=_separator(out, source),
                    byte_order_mark=source.byte_order_mark,
                )


def _write_text(chunks: OutputChunks, layout: Layout, stream: BinaryIO) -> None:
    """Write masked prose. Lines and paragraphs keep their places, and a bad one is left blank."""
    current_line = 1
    has_lines = False
    for output_row in chain.from_iterable(chunks):
        text = output_row.fields(layout).get("text") or ""
        if line := output_row.row.fields.get("line"):
            has_lines = True
            text = "\n" * (int(line.encoded_json) - current_line) + text
            current_line += text.count("\n")
        stream.write(text.encode())
    if has_lines:
        stream.write(b"\n")


def _write_json_list(chunks: OutputChunks, layout: Layout, stream: BinaryIO) -> None:
    stream.write(b"[")
    for number, row in enumerate(chain.from_iterable(chunks)):
        if number:
            stream.write(b",")
        stream.write(f"\n{to_json(row.fields(layout))}".encode())
    stream.write(b"\n]\n")


def _write_json_lines(chunks: OutputChunks, layout: Layout, stream: BinaryIO) -> None:
    for chunk in chunks:
        for row in chunk:
            stream.write(f"{to_json(row.fields(layout))}\n".encode())
        stream.flush()


def _separator(out: Path, source: BulkInput) -> str:
    if suffix_of(out) == ".tsv":
        return "\t"
    # Where the comma is the decimal sign, spreadsheets write and expect semicolons.
    if source.separator == ";":
        return ";"
    return ","


def _csv_rows(spool: Spool, layout: Layout) -> Iterator[list[str]]:
    """Yield the header, and then the cells of each row."""
    columns = [*spool.kept_columns, *layout.added]
    text_column = find_column(columns, layout.text_fields[0])
    yield [escape_cell(as_cell(column), is_text=False) for column in columns]
    for fields in spool:
        cells = []
        for column in columns:
            value = fields.get(column)
            cell = "" if value is None else as_cell(value)
            cells.append(escape_cell(cell, is_text=column == text_column))
        yield cells
