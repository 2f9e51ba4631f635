"""Tables with a header, separated by commas, semicolons, tabs or bars."""

import csv
import io
import logging
from collections.abc import Iterable
from itertools import chain, islice
from typing import BinaryIO, TextIO

from surespan.bulk.formats.cells import guarded, unguarded
from surespan.bulk.formats.decoding import bad_row, numbered_lines, readable, undecodable
from surespan.bulk.formats.dialects import HEADER_LINES, SEPARATORS, Record, find_header, records
from surespan.bulk.formats.spool import Spool
from surespan.bulk.results import ADDED
from surespan.bulk.rows import (
    NULL,
    Json,
    Problem,
    Row,
    Source,
    Value,
    find_field,
    missing_field,
)
from surespan.corpus.encodings import encodable
from surespan.errors import InputError

logger = logging.getLogger(__name__)

_QUOTING = 'Put a cell that holds the separator, a line break or a " in quotes, and double each ".'


def read_csv(stream: TextIO, *, name: str, text_field: str, byte_order_mark: bool) -> Source:
    lines = numbered_lines(stream)
    top = list(islice(lines, HEADER_LINES))
    filled = [line for _, line in top if line.strip()]
    if not filled:
        return Source(rows=iter(()))
    found = find_header([line for _, line in top], text_field, tabs_first=".tsv" in name.lower())
    if found is None:
        cells = max((filled[0].strip().split(separator) for separator in SEPARATORS), key=len)
        raise InputError(f"{name}, header: {missing_field(cells, text_field)}")
    dialect, header = found
    assert header.cells is not None
    if problem := undecodable(header.written):
        raise InputError(f"{name}, line {header.number}: {problem.message}")
    if header.number > 1:
        logger.info("The header of %s is on line %d.", name, header.number)
    body = chain(top[header.last_number :], lines)
    ours = tuple(header.cells[-len(ADDED) :]) == ADDED
    columns = _named(unguarded(cell, is_text=False) if ours else cell for cell in header.cells)
    text_column = find_field(columns, text_field) or text_field
    rows = (
        _row(record, columns, text_column, ours=ours)
        for record in records(body, dialect)
        if record.written.strip(dialect.separator + " \t\r\n")
    )
    return Source(
        rows=rows, columns=columns, separator=dialect.separator, byte_order_mark=byte_order_mark
    )


def write_csv(
    spool: Spool, stream: BinaryIO, *, separator: str, byte_order_mark: bool, text_field: str
) -> None:
    """Without a byte order mark, Excel reads UTF-8 in the machine's own code page."""
    text = io.TextIOWrapper(stream, "utf-8-sig" if byte_order_mark else "utf-8", newline="")
    # A spreadsheet may split at other separators than ours, but not inside quotes.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
    columns = [*spool.columns, *ADDED]
    text_column = find_field(columns, text_field)
    writer.writerow(_cell(column, is_text=False) for column in columns)
    for fields in spool:
        writer.writerow(_cell(fields.get(c, NULL), is_text=c == text_column) for c in columns)
    text.detach()


def _cell(value: Value, *, is_text: bool) -> str:
    if isinstance(value, Json):
        value = "" if value == NULL else value.written
    return guarded(encodable(value), is_text=is_text)


def _named(cells: Iterable[str]) -> list[str]:
    """A repeated name gets its column's number, so that no column is lost."""
    columns: list[str] = []
    for number, name in enumerate(cells, start=1):
        while name in columns:
            name = f"{name}_{number}"
        columns.append(name)
    return columns


def _row(record: Record, columns: list[str], text_column: str, *, ours: bool) -> Row:
    place, written, cells = f"line {record.number}", record.written.rstrip("\r\n"), record.cells
    if cells is None:
        return bad_row(place, Problem("malformed", f"a quote is not closed. {_QUOTING}"), written)
    # A separator at the end of the header, or of a row, makes no column that matters.
    needed = len(columns) - (columns[-1] == "")
    if len(cells) < needed or any(cells[len(columns) :]):
        message = f"{len(cells)} cells, and the header has {len(columns)}. {_QUOTING}"
        return bad_row(place, Problem("malformed", message), written)
    fields = {
        column: readable(unguarded(cell, is_text=column == text_column) if ours else cell)
        for column, cell in zip(columns, cells, strict=False)
    }
    return Row(place, fields, undecodable(written) or fields[text_column], len(written))
