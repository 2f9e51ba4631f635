"""Cutting the lines of a CSV file into cells, and finding its separator and header.

`csv.Sniffer` is no help here: it knows no title rows, and takes a comma in prose for a separator.
"""

import csv
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from surespan.io.limits import CSV_ROW, ROW
from surespan.io.text import Line

SEPARATORS = ",;\t|"


class Dialect(NamedTuple):
    separator: str
    # Whether a space follows each separator, and so is no part of the cell.
    padded: bool


class CsvRecord(NamedTuple):
    """The lines from `first` to `last`. `cells` is None if their quotes do not pair up."""

    first: int
    last: int
    written: str
    cells: list[str] | None

    @property
    def width(self) -> int:
        """Count the cells that are not blank."""
        return sum(bool(cell.strip()) for cell in self.cells or ())


def split_records(
    lines: Iterable[Line], dialect: Dialect, *, strict: bool = False, name: str = "the file"
) -> Iterator[CsvRecord]:
    """Group lines into records. A quote that is never closed costs one line, in linear time.

    Args:
        lines: Numbered lines, with their ends.
        dialect: How cells are separated.
        strict: Whether such a quote costs all up to the next, which may be the cell's text.
        name: The file's, for the InputError about a record that passes a limit.
    """
    csv.field_size_limit(max(csv.field_size_limit(), ROW.most))
    unread = iter(lines)
    put_back: deque[Line] = deque()
    taken: list[Line] = []
    size = 0

    def take() -> str | None:
        nonlocal size
        line = put_back.pop() if put_back else next(unread, None)
        if line is None:
            return None
        taken.append(line)
        size += len(line[1])
        if len(taken) > 1:
            place = f"{name}, from the quote on line {taken[0][0]}"
            ROW.check(size, place)
            CSV_ROW.check(len(taken), place)
        return line[1]

    while True:
        taken.clear()
        size = 0
        cells = _parse(iter(take, None), dialect)
        if not taken:
            return
        if cells is not None and not _are_unquoted_rows(taken, len(cells), dialect):
            yield CsvRecord(taken[0][0], taken[-1][0], "".join(line for _, line in taken), cells)
            continue
        # Each line that the quote swallowed is a row. The last may open a real cell.
        are_in_doubt = strict and dialect.separator != "\t"
        if len(taken) > 1 and ('"' in taken[-1][1] or not are_in_doubt):
            put_back.append(taken.pop())
        for number, line in taken:
            cells = None if are_in_doubt else _parse_alone(line, dialect)
            yield CsvRecord(number, number, line, cells)


def _parse_alone(line: str, dialect: Dialect) -> list[str] | None:
    cells = _parse([line], dialect)
    # Many programs write tabs with no quoting at all.
    if cells is None and dialect.separator == "\t":
        return line.rstrip("\r\n").split("\t")
    return cells


def _parse(lines: Iterable[str], dialect: Dialect) -> list[str] | None:
    separator, padded = dialect
    try:
        return next(
            csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True), []
        )
    except csv.Error:
        return None


def _are_unquoted_rows(lines: Sequence[Line], width: int, dialect: Dialect) -> bool:
    """Tell whether a quotation runs over whole rows of tabs, which would become one cell."""
    if dialect.separator != "\t" or len(lines) == 1 or width == 1:
        return False
    if '"\t"' in lines[0][1] or '"\t"' in lines[-1][1]:
        return False
    for _, line in lines:
        is_row = line.count("\t") == width - 1 and not line.startswith("\t")
        if line.strip() and not is_row:
            return False
    return True


def find_header(
    lines: Sequence[Line], column: str, *, tabs_first: bool = False
) -> tuple[Dialect, CsvRecord] | None:
    """Find the first row that names a column and has only titles right above it.

    Args:
        lines: The file's first lines.
        column: The name to look for, as `find_column` does.
        tabs_first: Whether a tab wins over other separators that fit as well.
    """
    separators = SEPARATORS
    if tabs_first:
        separators = "\t" + SEPARATORS
    found = []
    for separator in separators:
        for padded in (True, False):
            dialect = Dialect(separator, padded)
            for header in _possible_headers(lines, dialect, column):
                found.append((dialect, header))
    return min(found, key=_header_rank, default=None)


def _header_rank(found: tuple[Dialect, CsvRecord]) -> tuple[bool, int, int]:
    """Rank the earliest and widest first. A single cell may be a title, and comes last."""
    _, header = found
    return header.width == 1, header.first, -header.width


def _possible_headers(lines: Sequence[Line], dialect: Dialect, column: str) -> Iterator[CsvRecord]:
    widest_above = 0
    for record in split_records(lines, dialect):
        if record.cells and find_column(set(record.cells), column):
            spaces = record.written.count(dialect.separator + " ")
            fits = not dialect.padded or spaces >= max(1, len(record.cells) - 1)
            # Below a row as wide, it is data that happens to say "text".
            if fits and widest_above < max(record.width, 2):
                yield record
        widest_above = max(widest_above, record.width)
        if not record.width:
            widest_above = 0


def find_column(names: Collection[str], wanted: str) -> str | None:
    """Return `wanted`, or else the only name that differs from it in case or outer space alone."""
    if wanted in names:
        return wanted
    close = []
    for name in names:
        if name.strip().casefold() == wanted.strip().casefold():
            close.append(name)
    if len(close) != 1:
        return None
    return close[0]


def is_table(lines: Sequence[Line], column: str) -> bool:
    """Tell whether a file whose name says nothing is a table, beyond doubt.

    Args:
        lines: The file's first lines.
        column: A name that its header must have.
    """
    found = find_header(lines[:1], column)
    if found is None or found[1].width == 1:
        return False
    dialect, header = found
    names = header.cells or []
    rows = fitting = 0
    for record in split_records(lines[1:], dialect):
        if record.written.strip():
            rows += 1
            fitting += len(record.cells or ()) == len(names)
    if f"{dialect.separator} " not in header.written:
        return 2 * fitting >= rows
    # A space after a comma is the mark of prose, as in "Call, text, or email us".
    return 0 < fitting == rows and all(len(name.split()) == 1 for name in names)
