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
    """Return the index of the first line that names the columns, if no tag comes before it."""
    options = source.options
    given_names = set()
    for name in (options.word, options.tag, options.sentence, options.document):
        if name and not name.isdecimal():
            given_names.add(name.casefold())
    for index, (_, line) in enumerate(lines[:_SEARCHED_LINES]):
        if COMMENT.match(line):
            continue
        cells = rough_cells(line, separator)
        if given_names and given_names <= set(rough_cells(line.casefold(), separator)):
            return index
        words = named_columns(cells, "word")
        tags = named_columns(cells, "tag")
        # A header may itself look like a tag, as "E-mail" does.
        is_word_row = len(cells) > 1 and ("O" in cells or parse_tag(cells[-1]))
        if is_word_row:
            return None
        if words and tags and len({*words, *tags}) > 1:
            return index
    return None


def named_columns(names: Sequence[str], role: str) -> list[int]:
    """Return the columns with the best name for a role: word, tag, sentence or document."""
    for pattern in _NAMES[role]:
        found = []
        for index, name in enumerate(names):
            letters = " ".join(re.findall(r"[^\W\d_]+", name[:100].casefold()))
            if re.fullmatch(pattern, letters):
                found.append(index)
        if found:
            return found
    return []
