"""Bytes to lines, where a byte that cannot be decoded spoils only its own row."""

import codecs
import io
import json
from collections.abc import Iterator
from typing import BinaryIO, TextIO

from surespan.bulk.rows import Problem, Row
from surespan.errors import InputError

# No decoder gives a lone surrogate, so one can mark the place.
_MARK = "\udcff"
_MARKING = "surespan.undecodable"
codecs.register_error(_MARKING, lambda error: (_MARK, getattr(error, "end", 0)))


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding, _MARKING).read()
    except (LookupError, ValueError):
        raise InputError(
            f"the encoding {encoding!r} is unknown. Give one such as cp1252 or shift_jis."
        ) from None


def marked_encoding(head: bytes) -> str | None:
    """The one that a byte order mark names."""
    found = json.detect_encoding(head)
    return found if found in ("utf-8-sig", "utf-16", "utf-32") else None


def decoded(stream: BinaryIO, encoding: str) -> TextIO:
    return io.TextIOWrapper(stream, encoding, _MARKING, newline="")


def numbered_lines(stream: TextIO) -> Iterator[tuple[int, str]]:
    """With their line ends. Files that were joined end to end have a byte order mark inside."""
    return enumerate((line.removeprefix("\ufeff") for line in stream), start=1)


def undecodable(text: str) -> Problem | None:
    if _MARK not in text:
        return None
    return Problem(
        "undecodable",
        "some bytes are not text in the file's encoding. Save it as UTF-8, or name its encoding, "
        "as in --encoding cp1252.",
    )


def readable(text: str) -> str:
    return text.replace(_MARK, "\ufffd")


def bad_row(place: str, problem: Problem, written: str) -> Row:
    """One whose fields cannot be told apart."""
    return Row(place, {}, problem._replace(raw=readable(written)), len(written))
