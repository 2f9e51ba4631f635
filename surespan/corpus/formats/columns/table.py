"""A file as rows of one width, apart from its title, header and comments."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from surespan.corpus.formats.columns import conllu
from surespan.corpus.formats.columns.cells import WordRow, choose_separator, holds_tag, split_rows
from surespan.corpus.formats.columns.comments import unquoted_comment
from surespan.corpus.formats.columns.header import find_header
from surespan.corpus.source import Source
from surespan.io.text import Line
from surespan.tags import parse_tag

_DOCUMENT_START = "-DOCSTART-"
# A comment or a word: "#" is a word of CoNLL-2003, and starts the source lines of GermEval.
_MAYBE_COMMENT = re.compile(r"#($|[\s#]|[\w.]+=|(begin|end) document)")


@dataclass(frozen=True)
class Table:
    """A file's rows. One with cells is a word or a document's start, and may differ in width."""

    rows: list[WordRow]
    width: int
    separator: str
    header: list[str] | None


def read_table(lines: Sequence[Line], source: Source) -> Table:
    """Split a file's lines into cells, and set its header and comments apart."""
    for number, line in lines:
        if "\r" in line:
            problem = "a carriage return inside a line. Save the file with one kind of line end."
            raise source.error(number, problem)
    lines = [(number, unquoted_comment(line)) for number, line in lines]
    separator = choose_separator(lines, source)
    start = find_header(lines, separator, source)
    rows = split_rows(lines[start:], separator, source, has_header=start is not None)
    if start is None:
        header = None
        width = _usual_width(rows)
    else:
        header = _trimmed(rows[0].cells)
        width = len(header)
        # Files that were joined end to end repeat their header.
        rows = [row for row in rows if _trimmed(row.cells) != header]
    rows = _without_comments(rows, width)
    if separator != " ":
        rows = [_padded(row, width) for row in rows]
    if header is None and separator == "\t":
        rows = _without_links(rows, width, source)
    if header is None and width == conllu.WIDTH:
        rows = conllu.with_tags(rows)
    return Table(rows, width, separator, header)


def is_word(row: WordRow) -> bool:
    return bool(row.cells) and _DOCUMENT_START not in row.cells


def _usual_width(rows: Sequence[WordRow]) -> int:
    """Return the most common number of cells, and of two such the smaller."""
    widths: Counter[int] = Counter()
    for row in rows:
        could_be_comment = _MAYBE_COMMENT.match(row.line) and not holds_tag(row.cells)
        if is_word(row) and len(row.cells) > 1 and not could_be_comment:
            widths[len(row.cells)] += 1
    return max(sorted(widths), key=lambda width: widths[width], default=2)


def _trimmed(cells: list[str]) -> list[str]:
    """Drop the empty cells at the end."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _padded(row: WordRow, width: int) -> WordRow:
    """Add or drop empty cells at the end, since programs differ on whether to write them."""
    if not row.cells or len(row.cells) == width:
        return row
    cells = _trimmed(row.cells)
    return row._replace(cells=cells + [""] * (width - len(cells)))


def _without_comments(rows: list[WordRow], width: int) -> list[WordRow]:
    """Empty the rows that start with #, unless they have a tag or stand among a sentence's."""
    # Tags may be numbers or bare labels, which only the other rows give away.
    last_cells = set()
    for row in rows:
        if is_word(row) and not row.line.startswith("#") and row.cells[-1]:
            last_cells.add(row.cells[-1])
    kept = []
    follows_word = False
    for row in rows:
        if row.cells and _MAYBE_COMMENT.match(row.line):
            cells = _trimmed(row.cells)
            fits = width in (len(cells), len(row.cells)) and " " not in cells[0]
            has_tag = holds_tag(cells[1:]) or cells[-1] in last_cells
            is_inside = follows_word and (fits or len(cells) == 1)
            if not (fits and has_tag) and not is_inside:
                row = row._replace(cells=[])
        follows_word = is_word(row)
        kept.append(row)
    return kept


def _without_links(rows: list[WordRow], width: int, source: Source) -> list[WordRow]:
    """Drop the columns that MultiNERD adds after the tag, on the rows of entities alone."""
    wide_rows = []
    for row in rows:
        if len(row.cells) > width and is_word(row):
            wide_rows.append(row)
    if not wide_rows:
        return rows
    labels = set()
    for row in rows:
        if len(row.cells) >= width and (tag := parse_tag(row.cells[width - 1])):
            labels.add(tag.label)
    for row in wide_rows:
        tag = parse_tag(row.cells[width - 1])
        if tag is None or not tag.label:
            return rows
        # A tag among the links shows two rows on one line, or a second layer of entities.
        for cell in row.cells[width:]:
            if (tag := parse_tag(cell)) and tag.label in labels:
                return rows
    for row in wide_rows:
        source.note(row.number, "left out the columns after an entity's tag")
    return [row._replace(cells=row.cells[:width]) for row in rows]
