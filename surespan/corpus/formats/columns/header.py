"""The row that names a table's columns, under whatever title there is."""

import re
from collections.abc import Sequence

from surespan.corpus.formats.columns.cells import rough_cells
from surespan.corpus.formats.columns.comments import COMMENT
from surespan.corpus.source import Source
from surespan.io.text import Line
from surespan.tags import parse_tag

_SEARCHED_LINES = 100
_ID = r"( ?(id|idx|index|no|nr|num|number))?"
# For each role, the names of its column, best first.
_NAMES = {
    "word": (r"(word|token|form)s?( text| form)?", r"text", r".*\b(word|token)s?"),
    "tag": (r"(?!.*\b(pos|chunk)\b).*\b(tags?|labels?|ner|ne|entity|entities|class|bio|iob)\b.*",),
    "sentence": (r"(sentence|sent|s)" + _ID, r"(example|sequence|seq|utterance|tweet)" + _ID),
    "document": (r"(document|doc|article)" + _ID,),
}


def find_header(lines: Sequence[Line], separator: str, source: Source) -> int | None:
    """The index of the last line that names the columns, before any that holds a tag."""
    options = source.options
    given = {"word": options.word, "tag": options.tag}
    chosen = [options.word, options.tag, options.sentence, options.document]
    wanted = {name.casefold() for name in chosen if name and not name.isdecimal()}
    header = None
    for index, (_, line) in enumerate(lines[:_SEARCHED_LINES]):
        # A remark below the header may list the columns again, and is no second header.
        is_remark = COMMENT.match(line) or (header is not None and line.startswith("# "))
        cells = [] if is_remark else rough_cells(line, separator)
        word, tag = (named_columns(cells, role) for role in given)
        usual = word and tag and len({*word, *tag}) > 1 and "O" not in cells
        if wanted and wanted <= {cell.casefold() for cell in cells}:
            return index
        if usual and not parse_tag(cells[-1]):
            header = index
        elif _is_row(cells, None if header is None else lines[header][1], separator):
            break
    return header


def _is_row(cells: Sequence[str], header: str | None, separator: str) -> bool:
    """Whether these are a word's cells, by a tag or, as tags may be numbers, by their width."""
    fits = header is not None and len(cells) == len(rough_cells(header, separator))
    return sum(map(bool, cells)) > 1 and (fits or any(map(parse_tag, cells)))


def named_columns(names: Sequence[str], role: str) -> list[int]:
    plain = [" ".join(re.findall(r"[^\W\d_]+", name[:100].casefold())) for name in names]
    for pattern in _NAMES[role]:
        if found := [index for index, name in enumerate(plain) if re.fullmatch(pattern, name)]:
            return found
    return []
