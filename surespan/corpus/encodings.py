"""Telling what bytes are, and writing JSON that any reader takes, for corpora and bulk input."""

import codecs
import json
import re

GZIP_START = b"\x1f\x8b"

# Decoding runs ahead of the lines, so a bad byte is marked, and reported when its line is reached.
# No decoder gives a lone surrogate, so one can be the mark.
MARK_BAD_BYTES = "surespan.mark"
BAD_BYTE = re.compile("[\udc00-\udcff]")

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, a workbook or a Word file",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
# UTF-8 cannot hold a lone surrogate, and some readers take the others for line ends.
_NEEDS_ESCAPE = re.compile("[\ud800-\udfff\x85\u2028\u2029]")
# Without the letters that stand where Czech, Polish and Turkish code pages have their own.
_WESTERN = re.compile("[áàâãäçéèêëíîïñóôöúùûüßÿ¡¿«»ºª°·´£€…‘’“”–—\xa0\xad]{1,3}", re.IGNORECASE)
_FEWEST_WESTERN = 5


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error(MARK_BAD_BYTES, _mark)


def marked_encoding(head: bytes) -> str | None:
    """The one that a byte order mark names."""
    found = json.detect_encoding(head)
    return found if found in ("utf-8-sig", "utf-16", "utf-32") else None


def binary_kind(head: bytes) -> str | None:
    """What a file is, such as "a PDF", if its first bytes show that it is not text."""
    return next((kind for start, kind in _NOT_TEXT.items() if head.startswith(start)), None)


def is_western(content: bytes) -> bool:
    """Whether this is Latin-1 or cp1252 by ample evidence, and not damaged UTF-8."""
    if marked_encoding(content) or not content.decode(errors="ignore").isascii():
        return False
    runs = [run.decode("cp1252", "replace") for run in re.findall(rb"[\x80-\xff]+", content)]
    fitting = sum(bool(_WESTERN.fullmatch(run)) for run in runs)
    return fitting >= max(_FEWEST_WESTERN, 0.95 * len(runs))


def encodable(text: str) -> str:
    """With U+FFFD for each lone surrogate, which UTF-8 cannot hold. Offsets stay as they were."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def escaped(written: str) -> str:
    """JSON text that is valid UTF-8, and one line to every reader."""
    return _NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", written)
