"""Figures and tables for people, as plain text or Markdown. Users' names in them stay text."""

import re
from collections.abc import Sequence

# Punctuation that can start markup or a link. An underscore inside a word starts nothing.
_MARKUP = re.compile(
    r"[\\`*\[\]|&~$#!{}@]|<(?!=)|:(?=/|\w+:)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])", re.IGNORECASE
)


def points(fraction: float | None) -> str:
    """A metric as points out of 100. Code and JSON keep it as a fraction."""
    return "-" if fraction is None else f"{100 * fraction:.2f}"


def printable(text: str) -> str:
    """With Python's escape for each line break, control character and lone surrogate."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(text: str) -> str:
    # Renderers differ over backslashes in tables, and agree on character references.
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading. Cells are Markdown already."""
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))
