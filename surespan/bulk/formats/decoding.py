"""Bytes to lines, where a byte that cannot be decoded spoils only its own row."""

import io
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from surespan.bulk.rows import Problem, Row
from surespan.corpus.encodings import BAD_BYTE, MARK_BAD_BYTES
from surespan.errors import InputError


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding, MARK_BAD_BYTES).read()
    except (LookupError, ValueError):
        raise InputError(
            f"the encoding {encoding!r} is unknown. Give one such as cp1252 or shift_jis."
        ) from None


def decoded(stream: BinaryIO, encoding: str) -> TextIO:
    return io.TextIOWrapper(stream, encoding, MARK_BAD_BYTES, newline="")


def numbered_lines(stream: TextIO) -> Iterator[tuple[int, str]]:
    """With their line ends. Files that were joined end to end have a byte order mark inside."""
    return enumerate((line.removeprefix("\ufeff") for line in stream), start=1)


def undecodable(text: str) -> Problem | None:
    if not BAD_BYTE.search(text):
        return None
    return Problem(
        "undecodable",
        "some bytes are not text in the file's encoding. Save it as UTF-8, or name its encoding, "
        "as in --encoding cp1252.",
    )


def readable(text: str) -> str:
    return text if text.isascii() else BAD_BYTE.sub("\ufffd", text)


def bad_row(place: str, problem: Problem, written: str) -> Row:
    """One whose fields cannot be told apart."""
    return Row(place, {}, problem._replace(raw=readable(written)), len(written))
