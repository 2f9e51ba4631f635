"""Plain text: each line, each paragraph or the whole of it as one text."""

from collections.abc import Iterator
from itertools import groupby
from typing import TextIO

from surespan.bulk.formats.decoding import numbered_lines, readable, undecodable
from surespan.bulk.rows import Fields, Row, as_json


def read_lines(stream: TextIO) -> Iterator[Row]:
    for number, line in numbered_lines(stream):
        if line.strip():
            yield _numbered_row(number, line)


def read_paragraphs(stream: TextIO) -> Iterator[Row]:
    for blank, group in groupby(numbered_lines(stream), lambda line: not line[1].strip()):
        if not blank:
            numbers, lines = zip(*group, strict=True)
            yield _numbered_row(numbers[0], "".join(lines))


def read_document(stream: TextIO) -> Iterator[Row]:
    """Line ends are kept, so that offsets count in the file as it is."""
    yield _row("line 1", {}, stream.read())


def _numbered_row(number: int, text: str) -> Row:
    return _row(f"line {number}", {"line": as_json(number)}, text.rstrip("\r\n"))


def _row(place: str, fields: Fields, text: str) -> Row:
    return Row(place, {**fields, "text": readable(text)}, undecodable(text) or text, len(text))
