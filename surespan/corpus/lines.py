"""Numbered lines of a text file, with errors that name the place."""

import io
from collections.abc import Iterator
from pathlib import Path

from surespan.corpus.encodings import BAD_BYTE, MARK_BAD_BYTES, marked_encoding
from surespan.errors import InputError
from surespan.files import check_readable

Line = tuple[int, str]

BOM = "\ufeff"


def read_lines(path: Path) -> Iterator[Line]:
    """Stream (number, line) without line ends. UTF-8, unless a byte order mark says otherwise."""
    check_readable(path)
    with path.open("rb") as stream:
        yield from decode_lines(stream, path)


def decode_lines(
    stream: io.BufferedReader,
    path: Path,
    *,
    encoding: str | None = None,
    remedy: str = "Save the file as UTF-8.",
) -> Iterator[Line]:
    encoding = (marked_encoding(stream.peek(4)) or encoding or "utf-8").removesuffix("-sig")
    with io.TextIOWrapper(stream, encoding, MARK_BAD_BYTES, newline="\n") as text:
        for number, line in enumerate(_without_ends(text), start=1):
            if bad := BAD_BYTE.search(line):
                problem = f"byte 0x{ord(bad[0]) & 0xFF:02x} is not {encoding.upper()}"
                raise InputError(f"{path}, line {number}: {problem}. {remedy}")
            yield number, line.removeprefix(BOM)


def _without_ends(text: io.TextIOWrapper) -> Iterator[str]:
    # Not universal newlines, which read the CR CR LF of a careless CSV writer as a blank line.
    ends_in_cr = None
    for whole in text:
        line = whole.rstrip("\r\n")
        if ends_in_cr is None:
            ends_in_cr = "\r" in line
        yield from line.split("\r") if ends_in_cr else [line]
