"""Reading and writing CSV with a header, such that a spreadsheet runs none of its cells."""

import csv
import heapq
import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import regex

from surespan.io.csv_lines import CsvRecord, Dialect, split_records
from surespan.io.rows import Row, RowError
from surespan.io.text import Line, decoding_error, encodable

logger = logging.getLogger(__name__)

QUOTING = 'Put a cell that holds the separator, a line break or a " in quotes, and double each ".'
# A spreadsheet runs these, so a text could read the sheet or start a program.
_FORMULA = regex.compile(r"'*(?:[\t\r\n]|[\s\p{C}]*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = regex.compile(r"-[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?")
# It turns these into numbers, dates and truth values: 007 into 7, and 1/2 into 2 January.
_VALUE = regex.compile(r"'*+(?:(?=\D*\d)[\d\s\p{P}\p{S}eE]+|\s*(?i:true|false)\s*)")


def column_names(header: Iterable[str]) -> list[str]:
    """Give a repeated name its column's number, so that no column is lost."""
    columns: list[str] = []
    for number, name in enumerate(header, start=1):
        while name in columns:
            name = f"{name}_{number}"
        columns.append(name)
    return columns


def read_csv(
    lines: Iterable[Line],
    dialect: Dialect,
    columns: Sequence[str],
    *,
    name: str,
    strict: bool = False,
) -> Iterator[Row]:
    """Read the lines below a header, and warn at the end of cells that may have swallowed rows.

    Args:
        lines: Numbered lines, with their ends.
        dialect: How cells are separated.
        columns: The header's names, as `column_names` gives them.
        name: The file's, for messages.
        strict: Whether a row is also bad if a cell's text may have spilled into it, or into a last
            column that has no name.
    """
    longest: list[tuple[int, int]] = []
    suspects = 0
    for record in split_records(lines, dialect, strict=strict, name=name):
        if record.last > record.first and _may_hold_rows(record, dialect, len(columns)):
            suspects += 1
            longest = heapq.nlargest(5, [*longest, (record.first, record.last)], key=_line_count)
        if record.written.strip(dialect.separator + " \t\r\n"):
            yield _row(record, columns, strict)
    if longest:
        places = ", ".join(f"lines {first} to {last}" for first, last in sorted(longest))
        if suspects > len(longest):
            places += f" and {suspects - len(longest)} shorter ones"
        problem = "one quoted cell holds lines that look like rows, and is read as one row"
        logger.warning(
            "%s, %s: %s. If a quote is stray, mend it. %s", name, places, problem, QUOTING
        )


def _line_count(bounds: tuple[int, int]) -> int:
    return bounds[1] - bounds[0]


def _may_hold_rows(record: CsvRecord, dialect: Dialect, width: int) -> bool:
    """Tell whether a cell has about a row's separators for each of its lines."""
    separator = re.escape(dialect.separator)
    if not dialect.padded:
        # In prose, a space follows a comma.
        separator += r"(?!\s)"
    for cell in record.cells or ():
        breaks = len(re.findall(r"[\r\n]+", cell))
        if breaks and 2 * len(re.findall(separator, cell)) >= breaks * (width - 1):
            return True
    return False


def _row(record: CsvRecord, columns: Sequence[str], strict: bool) -> Row:
    place = f"line {record.first}"
    written = record.written.rstrip("\r\n")
    cells = record.cells
    # A separator at the end of the header, or of a row, makes no column that matters.
    needed = len(columns) - (columns[-1] == "")
    allowed = needed if strict else len(columns)
    if cells is None:
        problem = "a quote is not closed"
    elif len(cells) < needed or any(cells[allowed:]):
        problem = f"{len(cells)} cells, and the header has {len(columns)}"
    else:
        fields = dict(zip(columns, map(encodable, cells), strict=False))
        return Row(place, fields, len(written), decoding_error(written))
    error = RowError("malformed", f"{problem}. {QUOTING}", encodable(written))
    return Row(place, {}, len(written), error)


def write_csv(
    rows: Iterable[Iterable[str]], stream: BinaryIO, *, separator: str, byte_order_mark: bool
) -> None:
    """Write rows as UTF-8, with every cell in quotes.

    Args:
        rows: The cells of each row, the header's included.
        stream: Where to write. It is left open.
        separator: What stands between cells.
        byte_order_mark: Whether to write one. Without it, Excel takes UTF-8 for a code page.
    """
    text = io.TextIOWrapper(stream, "utf-8-sig" if byte_order_mark else "utf-8", newline="")
    # A spreadsheet may split at other separators than ours, but not inside quotes.
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    text.detach()


def escape_cell(cell: str, *, is_text: bool) -> str:
    """Put an apostrophe before a formula, and in the text's column before a number or date too."""
    if _needs_escape(cell, is_text):
        return f"'{cell}"
    return cell


def unescape_cell(cell: str, *, is_text: bool) -> str:
    """Undo `escape_cell`."""
    if cell.startswith("'") and _needs_escape(cell[1:], is_text):
        return cell[1:]
    return cell


def _needs_escape(cell: str, is_text: bool) -> bool:
    if is_text:
        return bool(_FORMULA.match(cell) or _VALUE.fullmatch(cell))
    return bool(_FORMULA.match(cell)) and not _NEGATIVE_NUMBER.fullmatch(cell)
