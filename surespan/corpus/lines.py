"""Numbered lines of a UTF-8 file, with errors that name the place."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from surespan.errors import InputError
from surespan.files import check_readable


def line_error(path: Path, number: int, problem: str) -> InputError:
    return InputError(f"{path}, line {number}: {problem}")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Stream (number, line) without line ends or a byte order mark."""
    check_readable(path)
    with path.open("rb") as stream:
        for number, raw in enumerate(stream, start=1):
            try:
                line = raw.removeprefix(codecs.BOM_UTF8).decode("utf-8").rstrip("\r\n")
            except UnicodeDecodeError as error:
                problem = f"byte 0x{error.object[error.start]:02x} is not UTF-8"
                raise line_error(path, number, f"{problem}. Save the file as UTF-8.") from None
            yield number, line
