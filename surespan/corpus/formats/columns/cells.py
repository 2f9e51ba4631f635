"""Lines as rows of cells: the separator, and whether quotes are quoting or words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from surespan.corpus.formats.columns.comments import COMMENT
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.source import Source
from surespan.io.csv_lines import Dialect, split_records
from surespan.io.text import Line

SEPARATORS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}

_SAMPLE_LINES = 300
_MOST_COLUMNS = 40
# Not str.split(): a word may be a no-break space, or hold one.
_BLANKS = re.compile(r"[ \t]+")
_QUOTED = re.compile(r'"(?:[^"]|"")*"')


class WordRow(NamedTuple):
    """A line and its cells. A blank line or a comment has no cells."""

    number: int
    line: str
    cells: list[str]


def choose_separator(lines: Sequence[Line], source: Source) -> str:
    """Return the separator that leaves a tag on the most lines, or else divides the most."""
    if source.options.separator:
        return SEPARATORS[source.options.separator]
    sample = _sample(lines)

    def score(separator: str) -> tuple[int, int]:
        tagged = divided = 0
        for line in sample:
            cells = rough_cells(line, separator)
            if any(cells[1:]):
                divided += 1
                tagged += holds_tag(cells)
        return tagged, divided

    # Of equal scores the first wins.
    if any("\t" in line.strip() for line in sample):
        return max("\t,;|", key=score)
    return max(",;| ", key=score)


def could_be_columns(lines: Sequence[Line]) -> bool:
    """Tell whether a line has a tag, or most have the same few cells. Prose and XML do not."""
    sample = _sample(lines)
    if not sample:
        return True
    if sample[0].startswith(("<?xml", "<!")):
        return False
    if len(sample) == 1 and not sample[0].startswith("<") and not sample[0].endswith("."):
        return True
    for separator in SEPARATORS.values():
        widths: Counter[int] = Counter()
        for line in sample:
            cells = rough_cells(line, separator)
            if holds_tag(cells[1:]):
                return True
            widths[len(cells)] += 1
        [(width, count)] = widths.most_common(1)
        if 1 < width <= _MOST_COLUMNS and count > max(1, 0.8 * len(sample)):
            return True
    return False


def _sample(lines: Sequence[Line]) -> list[str]:
    """Return the first lines that are neither blank nor comments."""
    sample = []
    for _, line in lines:
        if line.strip() and not COMMENT.match(line):
            sample.append(line)
        if len(sample) == _SAMPLE_LINES:
            break
    return sample


def holds_tag(cells: Sequence[str]) -> bool:
    return any(is_tag(cell) for cell in cells)


def rough_cells(line: str, separator: str) -> list[str]:
    """Split a line well enough to recognise a header or a tag, before the quoting is known."""
    return [cell.strip(' \t"') for cell in _plain_cells(line, separator)]


def split_rows(
    lines: Sequence[Line], separator: str, source: Source, *, has_header: bool
) -> list[WordRow]:
    """Split each line into cells. Under `format=conll`, a quote is always a word."""
    may_be_quoted = source.options.format != "conll"
    if may_be_quoted and separator not in " \t":
        return list(_csv_rows(lines, separator, source))
    rows = []
    for number, line in lines:
        cells = _plain_cells(line, separator)
        if COMMENT.match(line) or not any(cells):
            cells = []
        rows.append(WordRow(number, line, cells))
    is_spreadsheet = has_header or source.options.format == "csv"
    if may_be_quoted and separator == "\t" and _is_quoted(rows, is_spreadsheet=is_spreadsheet):
        return [_unquoted(row) for row in rows]
    return rows


def _plain_cells(line: str, separator: str) -> list[str]:
    # Files with tabs have lines without, such as "-DOCSTART- -X- O".
    if separator == " " or (separator == "\t" and "\t" not in line):
        if not line.strip():
            return []
        return _BLANKS.split(line.strip(" \t"))
    return [cell.strip(" ") for cell in line.split(separator)]


def _is_quoted(rows: Sequence[WordRow], *, is_spreadsheet: bool) -> bool:
    """Tell whether quotes are quoting. In CoNLL a quote is a word; a spreadsheet quadruples it."""
    for row in rows:
        if '"' not in row.line:
            continue
        for cell in row.cells:
            if '"' in cell and not _QUOTED.fullmatch(cell):
                return False
            if cell in ('""""', '","', '"O"'):
                is_spreadsheet = True
    return is_spreadsheet


def _unquoted(row: WordRow) -> WordRow:
    cells = []
    for cell in row.cells:
        if '"' in cell:
            cell = cell[1:-1].replace('""', '"').strip(" ")
        cells.append(cell)
    if not any(cells):
        cells = []
    return row._replace(cells=cells)


def _csv_rows(lines: Sequence[Line], separator: str, source: Source) -> Iterator[WordRow]:
    csv_lines = []
    for number, line in lines:
        # A quote in a comment must not open a cell.
        csv_lines.append((number, "\n" if COMMENT.match(line) else f"{line}\n"))
    written = dict(lines)
    for record in split_records(csv_lines, Dialect(separator, padded=True)):
        if record.cells is None:
            raise source.error(record.first, quoting_problem("its quotes do not pair up", source))
        line = written[record.first]
        cells = [cell.strip(" \t\r\n") for cell in record.cells]
        if any(cells):
            yield WordRow(record.first, line, cells)
        else:
            # A spreadsheet pads a comment to the table's width.
            yield WordRow(record.first, re.sub(f"[{separator}]{{2,}}$", "", line), [])


def quoting_problem(detail: str, source: Source) -> str:
    return (
        f'a quoted cell does not end where it should ({detail}). Write the word " as """", or if '
        f"no cell is quoted, read {source.hint('format=conll')}"
    )
