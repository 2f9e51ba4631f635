"""Numbered lines of a text file, with errors that name the place."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from surespan.errors import InputError
from surespan.files import check_readable

Line = tuple[int, str]

BOM = "\ufeff"

# UTF-32's mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Decoding runs ahead of the lines, so a bad byte is marked, and reported when its line is reached.
_MARK_BAD_BYTE = "surespan.mark"
_BAD_BYTE = re.compile("[\udc00-\udcff]")


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error(_MARK_BAD_BYTE, _mark)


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
    start = stream.peek(4)
    marked = (name for mark, name in _MARKS.items() if start.startswith(mark))
    encoding = next(marked, encoding or "utf-8")
    with io.TextIOWrapper(stream, encoding, _MARK_BAD_BYTE, newline="\n") as text:
        for number, line in enumerate(_without_ends(text), start=1):
            if bad := _BAD_BYTE.search(line):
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
