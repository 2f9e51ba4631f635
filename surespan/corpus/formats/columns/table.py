"""A file as rows of one width, apart from its title, header and comments."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile

from surespan.corpus.formats.columns import conllu
from surespan.corpus.formats.columns.cells import WordRow, choose_separator, split_rows
from surespan.corpus.formats.columns.comments import COMMENT, unquoted_comment
from surespan.corpus.formats.columns.header import find_header
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.source import Source
from surespan.io.text import Line
from surespan.tags import parse_tag

DOCUMENT_START = "-DOCSTART-"

_REMARK = re.compile(r"#($|[\s#]|[\w.]+=|(begin|end) document)")
_TITLE_LINES = 3


@dataclass(frozen=True)
class Table:
    """A file's rows. One with cells is a word or a document's start, and may differ in width."""

    rows: list[WordRow]
    width: int
    separator: str
    header: list[str] | None


def read_table(lines: Sequence[Line], source: Source) -> Table:
    if number := next((number for number, line in lines if "\r" in line), None):
        problem = "a carriage return inside a line. Save the file with one kind of line end."
        raise source.error(number, problem)
    lines = [(number, unquoted_comment(line)) for number, line in lines]
    separator = choose_separator(lines, source)
    start = find_header(lines, separator, source)
    rows = split_rows(lines[start:], separator, source, headed=start is not None)
    if start is not None:
        header = _trimmed(rows[0].cells)
        # Files that were joined end to end repeat their header.
        rows = [row for row in rows if not row.cells or _trimmed(row.cells) != header]
        rows = [row._replace(cells=_padded(row.cells, len(header), separator)) for row in rows]
        return Table(_without_remarks(rows, len(header)), len(header), separator, header)
    rows = _evened(rows)
    widths = Counter(len(row.cells) for row in _sure_rows(rows) or word_rows(rows))
    width = min((w for w in widths if w > 1), key=lambda w: (-widths[w], w), default=2)
    rows = _without_title(_without_remarks(rows, width), width, source)
    if separator == "\t":
        rows = _without_links(rows, width, source)
    return Table(conllu.with_tags(rows) if width == conllu.WIDTH else rows, width, separator, None)


def word_rows(rows: Iterable[WordRow]) -> list[WordRow]:
    return [row for row in rows if row.cells and DOCUMENT_START not in row.cells]


def is_comment(row: WordRow) -> bool:
    return not row.cells and row.line.startswith("#")


def _sure_rows(rows: Iterable[WordRow]) -> list[WordRow]:
    return [row for row in word_rows(rows) if not row.line.startswith("#")]


def _trimmed(cells: list[str]) -> list[str]:
    return list(dropwhile(lambda cell: not cell, reversed(cells)))[::-1]


def _padded(cells: list[str], width: int, separator: str) -> list[str]:
    if not cells or len(cells) == width or separator == " ":
        return cells
    cells = _trimmed(cells)
    return cells + [""] * (width - len(cells))


def _evened(rows: list[WordRow]) -> list[WordRow]:
    """Drop the empty cells of stray or aligning tabs, unless they are a column of their own."""
    if len({len(row.cells) for row in word_rows(rows)}) > 1:
        sure = _sure_rows(rows) or word_rows(rows)
        if len({len(row.cells) for row in sure}) > 1:
            rows = [row._replace(cells=_trimmed(row.cells)) if row.cells else row for row in rows]
        if len({len(row.cells) for row in _sure_rows(rows)}) > 1:
            rows = [_squeezed(row) if "\t\t" in row.line else row for row in rows]
    return rows


def _squeezed(row: WordRow) -> WordRow:
    return row._replace(cells=[*row.cells[:1], *filter(None, row.cells[1:])])


def _without_remarks(rows: list[WordRow], width: int) -> list[WordRow]:
    """A line that starts with # is a word, as a hashtag is, wherever it could be one."""
    sure = _sure_rows(rows)
    known = {row.cells[-1] for row in sure} - {""}
    numbered = len(sure) > 2 and all(row.cells[0].isdecimal() for row in sure)

    def is_word(row: WordRow, *, inside: bool) -> bool:
        first, *others = _trimmed(row.cells)
        if " " in first or (numbered and not any(map(is_tag, others))):
            return False
        if "\t" in row.line:
            return len(row.cells) == width or (bool(others) and is_tag(others[-1]))
        tagged = any(is_tag(cell) or cell in known for cell in others)
        return (len(row.cells) == width and (tagged or inside)) or (inside and not others)

    kept = []
    inside = False
    for row in rows:
        if row.cells and _REMARK.match(row.line) and not is_word(row, inside=inside):
            row = row._replace(cells=[])
        inside = bool(row.cells) or (inside and is_comment(row) and not COMMENT.match(row.line))
        kept.append(row)
    return kept


def _without_title(rows: list[WordRow], width: int, source: Source) -> list[WordRow]:
    """Drop a title. With no header below it, it must stand apart from the table."""
    first = next((index for index, row in enumerate(rows) if row.cells), len(rows))
    block = list(takewhile(lambda row: row.cells, rows[first : first + _TITLE_LINES + 1]))
    rest = rows[first + len(block) :]

    def is_prose(row: WordRow) -> bool:
        unfit = len(_trimmed(row.cells)) != width
        return unfit and not any(map(is_tag, row.cells)) and " " in row.line.strip()

    if not 0 < len(block) <= _TITLE_LINES or not all(map(is_prose, block)) or not word_rows(rest):
        return rows
    source.note(block[0].number, f"took {block[0].line[:60]!r} for a title")
    return rows[:first] + rest


def _without_links(rows: list[WordRow], width: int, source: Source) -> list[WordRow]:
    """Drop the columns that MultiNERD adds after the tag, on the rows of entities alone."""
    wide = [row for row in word_rows(rows) if len(row.cells) > width]
    if not wide or not all(_label(row.cells[width - 1]) for row in wide):
        return rows
    # A tag among them shows two rows on one line, or a second layer of entities.
    labels = {_label(row.cells[width - 1]) for row in rows if len(row.cells) >= width} - {None}
    if any(_label(cell) in labels for row in wide for cell in row.cells[width:]):
        return rows
    for row in wide:
        source.note(row.number, "left out the columns after an entity's tag")
    return [row._replace(cells=row.cells[:width]) for row in rows]


def _label(cell: str) -> str | None:
    """Return a tag's label: empty for O, and None if the cell is no tag."""
    tag = parse_tag(cell)
    return tag.label if tag else None
