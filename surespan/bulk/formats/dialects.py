"""Finding a table's header and separator, and cutting its lines into cells."""

import csv
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surespan.bulk.rows import find_field

SEPARATORS = ",;\t|"
# The header is looked for in this many lines.
HEADER_LINES = 30
_LONGEST_CELL = 2**27


class Dialect(NamedTuple):
    separator: str
    # Whether a space follows each separator, and so is no part of the cell.
    padded: bool


class Record(NamedTuple):
    """The lines from `number` to `last_number`. `cells` is None if their quotes do not pair up."""

    number: int
    last_number: int
    written: str
    cells: list[str] | None

    @property
    def width(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells or ())


def find_header(
    lines: Sequence[str], text_field: str, *, tabs_first: bool = False
) -> tuple[Dialect, Record] | None:
    """The first row that names the text's column, and has only titles right above it."""
    dialects = [Dialect(s, p) for s in "\t" * tabs_first + SEPARATORS for p in (True, False)]
    found = [(d, header) for d in dialects for header in _headers(lines, d, text_field)]
    # A title may be the column's name alone.
    return min(found, key=lambda f: (f[1].width == 1, f[1].number, -f[1].width), default=None)


def records(lines: Iterator[tuple[int, str]], dialect: Dialect) -> Iterator[Record]:
    """A quote that is never closed costs one line: those that it swallowed are read again."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> str | None:
        if line := again.popleft() if again else next(lines, None):
            taken.append(line)
        return line[1] if line else None

    separator, padded = dialect
    while True:
        taken.clear()
        try:
            cells: list[str] | None = next(
                csv.reader(
                    iter(take, None), delimiter=separator, skipinitialspace=padded, strict=True
                )
            )
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if cells is None or (separator == "\t" and _are_rows(taken, len(cells))):
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            # Many programs write tabs with no quoting at all.
            cells = taken[0][1].rstrip("\r\n").split("\t") if separator == "\t" else None
        yield Record(taken[0][0], taken[-1][0], "".join(line for _, line in taken), cells)


def _are_rows(lines: Sequence[tuple[int, str]], width: int) -> bool:
    """Whether a quotation runs over several whole rows, which would otherwise become one cell."""
    if len(lines) == 1 or width == 1 or any('"\t"' in line for _, line in (lines[0], lines[-1])):
        return False
    filled = [line for _, line in lines if line.strip()]
    return all(line.count("\t") == width - 1 and line[0] != "\t" for line in filled)


def _headers(lines: Sequence[str], dialect: Dialect, text_field: str) -> Iterator[Record]:
    widest_above = 0
    for record in records(enumerate(lines, start=1), dialect):
        if record.cells and find_field(set(record.cells), text_field):
            spaces = record.written.count(dialect.separator + " ")
            fits = not dialect.padded or spaces >= max(1, len(record.cells) - 1)
            # Below a row as wide, it is data that happens to say "text".
            if fits and widest_above < max(record.width, 2):
                yield record
        widest_above = max(widest_above, record.width) if record.width else 0
