"""Writing a job's rows in the format that the output's name asks for."""

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Literal, cast, get_args

from surespan.bulk.reading import format_by_name, suffix_of
from surespan.bulk.rows import BulkInput, Layout, OutputChunks, kept_names
from surespan.errors import InputError, check_choice
from surespan.extras import require
from surespan.io.csv_lines import find_column
from surespan.io.csv_rows import escape_cell, write_csv
from surespan.io.json_rows import EXACT, to_json
from surespan.io.text import encodable

OutputFormat = Literal["auto", "jsonl", "json", "csv", "parquet"]

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".docx", ".pdf", ".rtf", ".zip", ".zst", ".xz", ".bz2")


class Spool:
    """All rows in a scratch file. A table's columns come first, but any row may bring a new one."""

    def __init__(
        self, chunks: OutputChunks, source: BulkInput, layout: Layout, scratch: BinaryIO
    ) -> None:
        self._scratch = scratch
        # If `model` is the user's, the rows bring its new name.
        known = kept_names(source.columns, layout.added, model_is_ours=True).values()
        names = dict.fromkeys(map(layout.rename, known))
        for chunk in chunks:
            for fields in (row.fields(layout) for row in chunk):
                names.update(dict.fromkeys(fields))
                scratch.write(f"{to_json(fields)}\n".encode())
        self.kept_columns = [name for name in names if name not in layout.added]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._scratch.seek(0)
        return (EXACT.decode(line.decode()) for line in self._scratch)


def output_format(out: Path, asked: OutputFormat, *, other: str = "jsonl") -> str:
    """Return the format that was `asked` for, or else that of the name, or else `other`."""
    check_choice("output format", asked, get_args(OutputFormat))
    if asked == "auto" and out.suffix.lower() in _NOT_WRITTEN:
        raise InputError(f"cannot write {out.suffix} files. End --out in .jsonl, .csv or .parquet.")
    chosen: str = asked
    if asked == "auto":
        chosen = "json" if suffix_of(out) == ".json" else format_by_name(out) or other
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
    """Write to `stream`, which is open on `out`. Rows may wait in the folder `scratch`."""
    with ExitStack() as stack:
        if out.suffix.lower() == ".gz":
            compressed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0)
            stream = cast(BinaryIO, stack.enter_context(compressed))
        if format == "text":
            _write_text(chunks, layout, stream)
            return
        if format == "json":
            _write_list(chunks, layout, stream)
            return
        if format == "jsonl":
            for chunk in chunks:
                stream.writelines(f"{to_json(row.fields(layout))}\n".encode() for row in chunk)
                stream.flush()
            return
        if format == "parquet":
            from surespan.bulk import to_parquet

            if source.arrow_schema is not None:
                to_parquet.write_arrow_rows(chunks, source.arrow_schema, layout, stream)
                return
        waiting = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
        spool = Spool(chunks, source, layout, waiting)
        if format == "parquet":
            to_parquet.write_spool(spool, layout, stream)
            return
        # Where the comma is the decimal sign, spreadsheets write and expect semicolons.
        separator = ";" if source.separator == ";" else ","
        if suffix_of(out) == ".tsv":
            separator = "\t"
        rows = _csv_rows(spool, layout)
        write_csv(rows, stream, separator=separator, byte_order_mark=source.byte_order_mark)


def _write_text(chunks: OutputChunks, layout: Layout, stream: BinaryIO) -> None:
    """Write masked prose. Lines and paragraphs keep their places, and a bad one is left blank."""
    reached, has_lines = 1, False
    for done in chain.from_iterable(chunks):
        text = done.fields(layout).get("text") or ""
        if line := done.row.fields.get("line"):
            has_lines = True
            text = "\n" * (int(line.encoded_json) - reached) + text
            reached += text.count("\n")
        stream.write(text.encode())
    if has_lines:
        stream.write(b"\n")


def _write_list(chunks: OutputChunks, layout: Layout, stream: BinaryIO) -> None:
    stream.write(b"[")
    for number, row in enumerate(chain.from_iterable(chunks)):
        stream.write(f"{',' if number else ''}\n{to_json(row.fields(layout))}".encode())
    stream.write(b"\n]\n")


def as_cell(value: Any) -> str:
    """A string as it is, and any other value as JSON."""
    return encodable(value) if isinstance(value, str) else to_json(value)


def _csv_rows(spool: Spool, layout: Layout) -> Iterator[list[str]]:
    columns = [*spool.kept_columns, *layout.added]
    text_column = find_column(columns, layout.text_fields[0])
    yield [escape_cell(as_cell(column), is_text=False) for column in columns]
    for fields in spool:
        cells = {name: as_cell(value) for name, value in fields.items() if value is not None}
        yield [escape_cell(cells.get(name, ""), is_text=name == text_column) for name in columns]
