"""Opening a file or standard input, gzip-compressed or not, and decoding it as text."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import chardet

from surespan.errors import InputError, first_line
from surespan.io.files import check_readable
from surespan.io.limits import ROW, Limit
from surespan.io.rows import RowError

STANDARD = Path("-")
BOM = "\ufeff"
NAME_THE_ENCODING = "Save it as UTF-8, or name its encoding, as in --encoding cp1252."
SAVE_AS_UTF_8 = "Save the file as UTF-8."
Line = tuple[int, str]
_Wrapper = TypeVar("_Wrapper", bound=io.BufferedReader | io.TextIOWrapper)

_BLOCK_BYTES = 2**16
# A list of JSON records may be one long line.
_ROW_ENDS = "\n\r}]"
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "gb18030")
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, a workbook or a Word file",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
_SURROGATE = re.compile("[\ud800-\udfff]")

# A byte that cannot be decoded becomes a lone surrogate, so that it spoils only its own row.
# Python's "surrogateescape" does the same, but fails on UTF-16.
_BAD_BYTE = re.compile("[\udc00-\udcff]")
_MARK_BAD_BYTES = "surespan.mark"


def _mark_bad_byte(error: Any) -> tuple[str, int]:
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error(_MARK_BAD_BYTES, _mark_bad_byte)


def input_name(path: Path) -> str:
    return "standard input" if path == STANDARD else str(path)


class LimitedText(io.TextIOWrapper):
    """A text stream that raises InputError for a line, or for all of it at once, past `ROW`."""

    def __init__(self, binary: io.BufferedReader, encoding: str, file_name: str) -> None:
        super().__init__(binary, encoding, errors=_MARK_BAD_BYTES, newline="")
        self.file_name = file_name

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        for number, line in enumerate(iter(partial(self.readline, ROW.most + 1), ""), start=1):
            if len(line) > ROW.most:
                raise ROW.error(f"{self.file_name}, line {number}")
            yield line

    def read(self, size: int | None = -1) -> str:
        return self.read_all(ROW) if size is None or size < 0 else super().read(size)

    def read_all(self, limit: Limit) -> str:
        """Read to the end, and stop as soon as the whole passes `limit` or one row passes `ROW`."""
        blocks = []
        size = in_one_row = 0
        while block := super().read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            in_one_row = 0 if any(end in block for end in _ROW_ENDS) else in_one_row + len(block)
            limit.check(size, self.file_name)
            ROW.check(in_one_row, self.file_name)
        return "".join(blocks)


class InputFile:
    """A file, or standard input for "-". `stream` is decompressed, and `head` is its start."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self.name, self._stack = path, input_name(path), stack
        # Only a regular file has a size and can be read twice.
        self.size = path.stat().st_size if path != STANDARD and path.is_file() else 0
        raw: Any = sys.stdin.buffer if path == STANDARD else stack.enter_context(path.open("rb"))
        self._raw = raw
        self.stream = self._borrow(io.BufferedReader(raw, _BLOCK_BYTES))
        self.is_compressed = self.stream.peek().startswith(b"\x1f\x8b")
        if self.is_compressed:
            self.stream = io.BufferedReader(gzip.GzipFile(fileobj=self.stream), _BLOCK_BYTES)
        self.head = self.stream.peek()

    def share_read(self) -> float | None:
        return min(1, self._raw.tell() / self.size) if self.size else None

    def read_bytes(self, limit: Limit) -> bytes:
        """Read to the end, and stop as soon as that passes `limit`."""
        content = io.BytesIO()
        while block := self.stream.read(_BLOCK_BYTES):
            content.write(block)
            limit.check(content.tell(), self.name)
        return content.getvalue()

    def decode(self, encoding: str | None, remedy: str = NAME_THE_ENCODING) -> "DecodedFile":
        """Open the file as text, with its line ends as they are.

        Args:
            encoding: That of a file with no byte order mark. None detects it.
            remedy: What the user does about a wrong encoding, for messages.
        """
        for start, kind in _NOT_TEXT.items():
            if self.head.startswith(start):
                advice = "Save the sheet as CSV or the document as text, or unpack the file."
                raise InputError(f"{self.name} is {kind}. {advice}")
        guess = None
        marked = json.detect_encoding(self.head)
        if marked in ("utf-8-sig", "utf-16", "utf-32"):
            encoding = marked
        elif encoding is None:
            encoding, guess = _detect_encoding(self._sample())
        try:
            head = io.TextIOWrapper(io.BytesIO(self.head), encoding, _MARK_BAD_BYTES, "").read()
        except (LookupError, ValueError) as error:
            problem = f"cannot read {self.name} as {encoding!r} ({first_line(error)})"
            raise InputError(f"{problem}. {remedy}") from None
        return DecodedFile(self._borrow(LimitedText(self.stream, encoding, self.name)), head, guess)

    def _sample(self) -> bytes:
        """The first few stretches of lines that are not ASCII, however late they come."""
        with ExitStack() as stack:
            stream = InputFile(self.path, stack).stream if self.size else io.BytesIO(self.head)
            stretches = _stretches(stream)
            return b"".join(islice((s for s in stretches if not s.isascii()), 100))

    def _borrow(self, wrapper: _Wrapper) -> _Wrapper:
        """Keep a wrapper from closing the stream under it, which may be standard input."""
        self._stack.callback(wrapper.detach)
        return wrapper


class DecodedFile(NamedTuple):
    """An unread text stream and its start. `guess` announces an encoding that was guessed."""

    stream: LimitedText
    head: str
    guess: str | None


@contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """Open a file for a `with` block, in which damaged gzip raises InputError."""
    try:
        with ExitStack() as stack:
            yield InputFile(path, stack)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        problem = f"cannot unpack {input_name(path)} ({first_line(error)})"
        raise InputError(f"{problem}. Copy it again.") from None


def _stretches(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield a few lines at a time, and give up inside a row that no reader would take."""
    in_one_row = 0
    while in_one_row <= ROW.most and (stretch := stream.read(250) + stream.readline(_BLOCK_BYTES)):
        yield stretch
        has_end = stretch.endswith(b"\n") or any(end in stretch for end in _ROW_ENDS.encode())
        in_one_row = 0 if has_end else in_one_row + len(stretch)


def _detect_encoding(sample: bytes) -> tuple[str, str | None]:
    """Return the encoding, and for any but UTF-8 a sentence that shows the user the guess."""
    # chardet takes UTF-8 with a few bad bytes for a code page, which would garble every good row.
    as_utf8 = codecs.getincrementaldecoder("utf-8")(_MARK_BAD_BYTES).decode(sample)
    if 3 * len(_BAD_BYTE.findall(as_utf8)) <= 2 * len(re.findall(r"[^\0-\x7f]", as_utf8)):
        return "utf-8", None
    # Bytes that each stand alone among ASCII are accents, though chardet may read Cyrillic words.
    is_latin = not re.search(rb"[\x80-\xff]{2}", sample)
    choices = _CODE_PAGES[:2] if is_latin else _CODE_PAGES
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=choices, compat_names=False
    )
    # A few accents fit several code pages about equally, and cp1252 is by far the most common.
    best = max(guesses, key=lambda g: g["confidence"] * (1.5 if g["encoding"] == "cp1252" else 1))
    if best["encoding"] is None or (best["confidence"] < 0.005 and not is_latin):
        return "utf-8", None
    encoding = best["encoding"]
    shown = re.findall(r".{0,25}[^\0-\x7f][^\r\n]{0,30}", sample.decode(encoding, "replace"))[0]
    return encoding, f"took the file for {encoding}, in which this is {shown!r}"


def numbered_lines(stream: Iterable[str]) -> Iterator[Line]:
    """Number lines from 1. Files that were joined end to end have a byte order mark inside."""
    return enumerate((line.removeprefix(BOM) for line in stream), start=1)


def numbered_paragraphs(stream: LimitedText) -> Iterator[Line]:
    """Yield each run of lines between blank ones, with the number of its first line."""
    for is_blank, run in groupby(numbered_lines(stream), lambda line: not line[1].strip()):
        if is_blank:
            continue
        paragraph, first = io.StringIO(newline=""), 0
        for number, line in run:
            first = first or number
            if paragraph.tell() + len(line) > ROW.most:
                raise ROW.error(f"{stream.file_name}, line {first}")
            paragraph.write(line)
        yield first, paragraph.getvalue()


def decoding_error(text: str) -> RowError | None:
    """Return the error of a row that holds a byte which could not be decoded."""
    problem = f"some bytes are not text in the file's encoding. {NAME_THE_ENCODING}"
    return RowError("undecodable", problem) if _BAD_BYTE.search(text) else None


def read_text(
    file: InputFile, encoding: str | None, remedy: str, limit: Limit = ROW
) -> tuple[str, str | None]:
    """Read a whole file, and stop at a bad byte. Return its text and `DecodedFile.guess`."""
    decoded = file.decode(encoding, remedy)
    text = decoded.stream.read_all(limit)
    if bad := _BAD_BYTE.search(text):
        name = decoded.stream.encoding.upper().removesuffix("-SIG")
        problem = f"byte 0x{ord(bad[0]) & 0xFF:02x} is not {name}"
        number = len(split_lines(text[: bad.end()]))
        raise InputError(f"{file.name}, line {number}: {problem}. {remedy}")
    return text, decoded.guess


def split_lines(text: str) -> list[Line]:
    # Not universal newlines, which read the CR CR LF of a careless CSV writer as a blank line.
    ends_in_cr = "\r" in text.partition("\n")[0].rstrip("\r")
    lines = [line.rstrip("\r") for line in text.split("\n")]
    if ends_in_cr:
        lines = "\r".join(lines).split("\r")
    return list(numbered_lines(lines))


def read_utf8_lines(path: Path, limit: Limit = ROW) -> list[Line]:
    """Read a settings file or a word list, whose encoding is never guessed."""
    check_readable(path)
    with open_input(path) as file:
        text, _ = read_text(file, "utf-8", SAVE_AS_UTF_8, limit)
    return split_lines(text)


def encodable(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 cannot hold, by U+FFFD. Offsets stay valid."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
