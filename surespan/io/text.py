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
# A line's number, from 1, and its text.
Line = tuple[int, str]
_Wrapper = TypeVar("_Wrapper", bound=io.BufferedReader | io.TextIOWrapper)

_BLOCK_BYTES = 2**16
# A list of JSON records may be one long line.
_ROW_ENDS = "\n\r}]"
# What chardet chooses among. With more, it would often mistake a file that has few accents.
_CODE_PAGES = ("cp1252", "cp1250", "cp1251", "cp932", "gb18030")
_ENCODINGS_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")
_SAMPLE_EXCERPTS, _EXCERPT_BYTES = 100, 250
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive, a workbook or a Word file",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_AROUND_NOT_ASCII = re.compile(r".{0,25}[^\0-\x7f][^\r\n]{0,30}")

# A byte that cannot be decoded becomes a lone surrogate, so that it spoils only its row.
# Python's "surrogateescape" does the same, but fails on UTF-16.
_BAD_BYTE = re.compile("[\udc00-\udcff]")
_MARK_BAD_BYTES = "surespan.mark"


def _mark_bad_byte(error: Any) -> tuple[str, int]:
    return chr(0xDC00 + error.object[error.start]), error.end


codecs.register_error(_MARK_BAD_BYTES, _mark_bad_byte)


def input_name(path: Path) -> str:
    """Return what messages call an input."""
    return "standard input" if path == STANDARD else str(path)


class LimitedText(io.TextIOWrapper):
    """A text stream that raises InputError for a line, or for all of it at once, past `ROW`."""

    def __init__(self, binary: io.BufferedReader, encoding: str, file_name: str) -> None:
        super().__init__(binary, encoding, errors=_MARK_BAD_BYTES, newline="")
        self.file_name = file_name

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        next_line = partial(self.readline, ROW.most + 1)
        for number, line in enumerate(iter(next_line, ""), start=1):
            if len(line) > ROW.most:
                raise ROW.error(f"{self.file_name}, line {number}")
            yield line

    def read(self, size: int | None = -1) -> str:
        if size is None or size < 0:
            return self.read_all(ROW)
        return super().read(size)

    def read_all(self, limit: Limit) -> str:
        """Read to the end, and stop as soon as the whole passes `limit` or one row passes `ROW`."""
        blocks = []
        size = row_size = 0
        while block := super().read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            row_size += len(block)
            if any(end in block for end in _ROW_ENDS):
                row_size = 0
            limit.check(size, self.file_name)
            ROW.check(row_size, self.file_name)
        return "".join(blocks)


class DecodedFile(NamedTuple):
    """An unread text stream and its start. `guess` announces a code page that was guessed."""

    stream: LimitedText
    head: str
    guess: str | None


class InputFile:
    """An open file, from `open_input`. `stream` is decompressed, and `head` is its start."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.name = input_name(path)
        # In bytes. Only a regular file has a size, and can be read twice.
        self.size = 0
        self._stack = stack
        self._raw: Any
        if path == STANDARD:
            self._raw = sys.stdin.buffer
        else:
            self._raw = stack.enter_context(path.open("rb"))
            if path.is_file():
                self.size = path.stat().st_size
        self.stream = self._borrow(io.BufferedReader(self._raw, _BLOCK_BYTES))
        self.is_compressed = self.stream.peek().startswith(b"\x1f\x8b")
        if self.is_compressed:
            self.stream = io.BufferedReader(gzip.GzipFile(fileobj=self.stream), _BLOCK_BYTES)
        self.head = self.stream.peek()

    def share_read(self) -> float | None:
        """Return how much has been read, from 0 to 1, or None for a pipe."""
        if not self.size:
            return None
        return min(1.0, float(self._raw.tell()) / self.size)

    def read_bytes(self, limit: Limit) -> bytes:
        """Read to the end, and stop as soon as that passes `limit`."""
        content = io.BytesIO()
        while block := self.stream.read(_BLOCK_BYTES):
            content.write(block)
            limit.check(content.tell(), self.name)
        return content.getvalue()

    def decode(self, encoding: str | None, remedy: str = NAME_THE_ENCODING) -> DecodedFile:
        """Open the file as text, with its line ends as they are.

        Args:
            encoding: That of a file with no byte order mark. None asks chardet.
            remedy: What the user does about a wrong encoding, for messages.

        Raises:
            InputError: The file is not text, or its encoding is unknown.
        """
        for start, kind in _NOT_TEXT.items():
            if self.head.startswith(start):
                advice = "Save the sheet as CSV or the document as text, or unpack the file."
                raise InputError(f"{self.name} is {kind}. {advice}")
        guess = None
        # chardet would disregard the byte order mark of a file that has one bad byte.
        declared = json.detect_encoding(self.head)
        if declared in _ENCODINGS_WITH_BOM:
            encoding = declared
        elif encoding is None:
            encoding, guess = self._detect_encoding()
        try:
            head = io.TextIOWrapper(io.BytesIO(self.head), encoding, _MARK_BAD_BYTES, "").read()
        except (LookupError, ValueError) as error:
            problem = f"cannot read {self.name} as {encoding!r} ({first_line(error)})"
            raise InputError(f"{problem}. {remedy}") from None
        return DecodedFile(self._borrow(LimitedText(self.stream, encoding, self.name)), head, guess)

    def _detect_encoding(self) -> tuple[str, str | None]:
        """Return the encoding, and for a code page a sentence that shows it to the user."""
        sample = self._sample()
        if _is_mostly_utf8(sample):
            return "utf-8", None
        detected = chardet.detect(sample, include_encodings=_CODE_PAGES, compat_names=False)
        encoding = detected["encoding"]
        # None means binary data, whose bytes the reader then reports.
        if encoding is None:
            return "utf-8", None
        shown = _AROUND_NOT_ASCII.findall(sample.decode(encoding, "replace"))[0]
        return encoding, f"took the file for {encoding}, in which this is {shown!r}"

    def _sample(self) -> bytes:
        """Return the first excerpts that are not ASCII, however late in a file they come."""
        if not self.size:
            return _non_ascii_excerpts(io.BytesIO(self.head))
        with open_input(self.path) as again:
            return _non_ascii_excerpts(again.stream)

    def _borrow(self, wrapper: _Wrapper) -> _Wrapper:
        """Keep a wrapper from closing the stream under it, which may be standard input."""
        self._stack.callback(wrapper.detach)
        return wrapper


@contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """Open a file for a `with` block, in which damaged gzip raises InputError.

    Args:
        path: A file, a pipe, or `STANDARD` for standard input, which is left open.
    """
    try:
        with ExitStack() as stack:
            yield InputFile(path, stack)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        problem = f"cannot unpack {input_name(path)} ({first_line(error)})"
        raise InputError(f"{problem}. Copy it again.") from None


def _non_ascii_excerpts(stream: io.BufferedIOBase) -> bytes:
    """Read a few lines at a time, and give up inside a row that no reader would take."""
    excerpts: list[bytes] = []
    row_size = 0
    while len(excerpts) < _SAMPLE_EXCERPTS and row_size <= ROW.most:
        excerpt = stream.read(_EXCERPT_BYTES) + stream.readline(_BLOCK_BYTES)
        if not excerpt:
            break
        if not excerpt.isascii():
            excerpts.append(excerpt)
        row_size += len(excerpt)
        if excerpt.endswith(b"\n") or any(end in excerpt for end in _ROW_ENDS.encode()):
            row_size = 0
    return b"".join(excerpts)


def _is_mostly_utf8(sample: bytes) -> bool:
    """Tell whether a third of what is not ASCII is valid UTF-8, which is no accident.

    chardet takes UTF-8 with one bad byte for a code page, which would garble every good row.
    """
    # A pipe's sample may end inside a character.
    text = codecs.getincrementaldecoder("utf-8")(_MARK_BAD_BYTES).decode(sample)
    bad = len(_BAD_BYTE.findall(text))
    good = len(_NOT_ASCII.findall(text)) - bad
    return 2 * good >= bad


def numbered_lines(stream: Iterable[str]) -> Iterator[Line]:
    """Number lines from 1. Files that were joined end to end have a byte order mark inside."""
    for number, line in enumerate(stream, start=1):
        yield number, line.removeprefix(BOM)


def numbered_paragraphs(stream: LimitedText) -> Iterator[Line]:
    """Yield each run of lines between blank ones, with the number of its first line."""
    paragraph = io.StringIO(newline="")
    first = 0
    for number, line in numbered_lines(stream):
        if line.strip():
            if not paragraph.tell():
                first = number
            if paragraph.tell() + len(line) > ROW.most:
                raise ROW.error(f"{stream.file_name}, line {first}")
            paragraph.write(line)
        elif paragraph.tell():
            yield first, paragraph.getvalue()
            paragraph = io.StringIO(newline="")
    if paragraph.tell():
        yield first, paragraph.getvalue()


def decoding_error(text: str) -> RowError | None:
    """Return the error of a row that holds a byte which could not be decoded."""
    if not _BAD_BYTE.search(text):
        return None
    problem = f"some bytes are not text in the file's encoding. {NAME_THE_ENCODING}"
    return RowError("undecodable", problem)


def read_text(
    file: InputFile, encoding: str | None, remedy: str, limit: Limit = ROW
) -> tuple[str, str | None]:
    """Read a whole file, and raise InputError at a byte that cannot be decoded.

    Args:
        file: An open file, of which nothing has been read.
        encoding, remedy: As `InputFile.decode` takes them.
        limit: The most characters that the text may have.

    Returns:
        The text, and `DecodedFile.guess`.
    """
    decoded = file.decode(encoding, remedy)
    text = decoded.stream.read_all(limit)
    if bad := _BAD_BYTE.search(text):
        name = decoded.stream.encoding.upper().removesuffix("-SIG")
        problem = f"byte 0x{ord(bad[0]) & 0xFF:02x} is not {name}"
        number = len(split_lines(text[: bad.end()]))
        raise InputError(f"{file.name}, line {number}: {problem}. {remedy}")
    return text, decoded.guess


def split_lines(text: str) -> list[Line]:
    """Return the numbered lines of a text, without their ends: LF, CRLF or CR."""
    # Not universal newlines, which read the CR CR LF of a careless CSV writer as a blank line.
    lines = [line.rstrip("\r") for line in text.split("\n")]
    if "\r" in lines[0]:
        lines = "\r".join(lines).split("\r")
    return list(numbered_lines(lines))


def read_utf8_lines(path: Path, limit: Limit = ROW) -> list[Line]:
    """Read a settings file or a word list, whose encoding is never guessed.

    Args:
        path: The file.
        limit: The most characters that it may have.
    """
    check_readable(path)
    with open_input(path) as file:
        text, _ = read_text(file, "utf-8", SAVE_AS_UTF_8, limit)
    return split_lines(text)


def encodable(text: str) -> str:
    """Replace each lone surrogate, which UTF-8 cannot hold, by U+FFFD. Offsets stay valid."""
    if text.isascii():
        return text
    return _SURROGATE.sub("\ufffd", text)
