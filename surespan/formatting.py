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


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write "1 row" or "2 rows". Give the `plural` of a noun that does not just add an s."""
    return f"{count} {noun if count == 1 else plural or noun + 's'}"


def printable(text: str) -> str:
    """Replace each line break, control character and lone surrogate by Python's escape."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def as_text(text: str) -> str:
    # Renderers differ over backslashes in tables, and agree on character references.
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align cells as plain text: the first column to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, values, widths)]).rstrip()
        for name, *values in cells
    )


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Write a table whose first row is the heading. The cells must be Markdown already."""
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))
