"""CoNLL columns: a word first and its tag last on each line, and a blank line after a sentence."""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, chain
from pathlib import Path

from surespan.corpus.lines import line_error
from surespan.spans import Example, Span
from surespan.tagger.tags import Tag, chunks, parse_tag

# Not str.split(): a word may be a no-break space, or hold one.
_SEPARATOR = re.compile(r"[ \t]+")
_COMMENT = re.compile(r"# (id |[\w ]+ = |newdoc|newpar)")
_NUMBERED = "the first column counts the words. Remove it, so that the word comes first."


def parse_conll(lines: Iterable[tuple[int, str]], path: Path) -> Iterator[Example]:
    """One example a sentence, its words joined by spaces. Any tag scheme is read."""
    words: list[str] = []
    tags: list[Tag] = []
    documents = opened = 0
    width = None
    numbered = True
    for number, line in chain(lines, [(0, "")]):
        columns = _SEPARATOR.split(line.strip(" \t"))
        if columns[0] in ("", "-DOCSTART-"):
            if len(words) > 2 and numbered and width != 2:
                raise line_error(path, opened, _NUMBERED)
            if words:
                yield _example(words, tags, str(documents) if documents else None)
            words, tags = [], []
            documents += columns[0] == "-DOCSTART-"
        elif not words and _COMMENT.match(line):
            documents += line.startswith("# newdoc")
        else:
            width = width or len(columns)
            if problem := _layout_problem(columns, width):
                raise line_error(path, number, problem)
            tag = parse_tag(columns[-1])
            if tag is None:
                raise line_error(path, number, _tag_problem(columns[-1]))
            opened = opened if words else number
            words.append(columns[0])
            numbered = numbered and columns[0] == str(len(words))
            tags.append(tag)


def _example(words: list[str], tags: list[Tag], document: str | None) -> Example:
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    spans = (Span(starts[first], starts[stop] - 1, label) for first, stop, label in chunks(tags))
    return Example(" ".join(words), tuple(spans), document)


def _layout_problem(columns: list[str], width: int) -> str | None:
    if len(columns) < 2:
        return (
            f"{columns[0][:40]!r} has no tag. CoNLL has a word first and its tag last on each "
            "line, with spaces or tabs between."
        )
    if any("\r" in column for column in columns):
        return "lines end in a bare carriage return. Save the file with LF or CRLF line ends."
    if len(columns) != width:
        return (
            f"{len(columns)} columns, where the lines before have {width}. Give every line the "
            "same columns; a word cannot hold a space."
        )
    return None


def _tag_problem(name: str) -> str:
    guess = "O" if name in ("0", "o") else f"{name[:1].upper()}-{name[2:]}"
    if guess == "O" or (name[1:2] in "-_" and parse_tag(guess)):
        return f"tag {name!r} is not IOB; did you mean {guess!r}?"
    return (
        f"the last column, {name[:40]!r}, is not a tag such as 'O' or 'B-PER'. The file must be "
        "CoNLL (word first, tag last) or JSON Lines."
    )
