"""Figures and tables for people, as plain text or Markdown. Users' names in them stay text."""

import re
from collections.abc import Sequence

# Punctuation that can start markup or a link. An underscore inside a word starts nothing.
_MARKUP = re.compile(
    r"[\\`*\[\]|&~$#!{}@]|<(?!=)|:(?=/|\w+:)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])", re.IGNORECASE
)


def points(fraction: float | None) -> str:
    """Write a metric as points out of 100, and None as "-". Code and JSON keep the fraction."""
    if fraction is None:
        return "-"
    return f"{100 * fraction:.2f}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write "1 row" or "2 rows". Give the `plural` of a noun that does not just add an s."""
    if count == 1:
        return f"{count} {noun}"
    return f"{count} {plural or noun + 's'}"


def printable(text: str) -> str:
    """Replace each line break, control character and lone surrogate by Python's escape."""
    characters = []
    for character in text:
        if character.isprintable():
            characters.append(character)
        else:
            characters.append(ascii(character)[1:-1])
    return "".join(characters)


def as_text(text: str) -> str:
    """Escape a text for Markdown, so that none of it becomes markup or a link."""
    # Renderers differ over backslashes in tables, and agree on character references.
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def table(rows: Sequence[Sequence[str]]) -> str:
    """Align cells as plain text: the first column to the left, and the others to the right."""
    columns = []
    for number, column in enumerate(zip(*rows, strict=True)):
        cells = [printable(cell) for cell in column]
        width = max(map(len, cells))
        align = str.rjust if number else str.ljust
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Write a table whose first row is the heading. The cells must be Markdown already."""
    heading, *body = rows
    rule = ["---"] * len(heading)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, rule, *body])
