"""Writing results in the format that the output's name asks for."""

import gzip
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast, get_args

from surespan.bulk.formats.csv import write_csv
from surespan.bulk.formats.jsonl import write_jsonl
from surespan.bulk.formats.spool import Spool
from surespan.bulk.reading import format_by_name
from surespan.bulk.results import Results
from surespan.bulk.rows import OutputFormat, Source
from surespan.errors import InputError
from surespan.extras import require

_NOT_WRITTEN = (".xlsx", ".xls", ".ods", ".zip", ".zst", ".xz", ".bz2")


def output_format(out: Path, asked: OutputFormat) -> str:
    if asked not in (known := get_args(OutputFormat)):
        raise InputError(f"output format {asked!r} is unknown. Choose from {', '.join(known)}.")
    if asked == "auto" and out.suffix.lower() in _NOT_WRITTEN:
        raise InputError(f"cannot write {out.suffix} files. End --out in .jsonl, .csv or .parquet.")
    chosen = asked if asked != "auto" else format_by_name(out) or "jsonl"
    if chosen == "parquet":
        require("pyarrow", extra="parquet", purpose="Writing Parquet")
    return chosen


def write_results(
    results: Results,
    stream: BinaryIO,
    *,
    out: Path,
    format: str,
    source: Source,
    text_field: str,
    scratch: Path | None,
) -> None:
    """`stream` is open on `out`. Rows may wait in the folder `scratch` until the last has come."""
    with ExitStack() as stack:
        if out.suffix.lower() == ".gz":
            packed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0)
            stream = cast(BinaryIO, stack.enter_context(packed))

        def spool() -> Spool:
            return Spool(results, source, stack.enter_context(tempfile.TemporaryFile(dir=scratch)))

        if format == "jsonl":
            write_jsonl(results, stream)
        elif format == "csv":
            write_csv(
                spool(),
                stream,
                separator=_separator(out, source),
                byte_order_mark=source.byte_order_mark,
                text_field=text_field,
            )
        else:
            from surespan.bulk.formats import to_parquet

            if source.arrow_schema is None:
                to_parquet.write_spool(spool(), stream)
            else:
                to_parquet.write_arrow(results, source.arrow_schema, stream)


def _separator(out: Path, source: Source) -> str:
    """Where the comma is the decimal sign, spreadsheets write and expect semicolons."""
    if ".tsv" in out.name.lower():
        return "\t"
    return ";" if source.separator == ";" else ","
