"""Opening a file or standard input as rows, with its format told from its content and its name."""

import gzip
import io
import logging
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, get_args

from surespan.bulk.formats import texts
from surespan.bulk.formats.csv import read_csv
from surespan.bulk.formats.decoding import check_encoding, decoded
from surespan.bulk.formats.dialects import find_header
from surespan.bulk.formats.jsonl import read_json
from surespan.bulk.rows import InputFormat, Row, Source
from surespan.corpus.encodings import GZIP_START, binary_kind, marked_encoding
from surespan.errors import InputError, first_line
from surespan.extras import require

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

logger = logging.getLogger(__name__)

STANDARD = Path("-")
SUFFIXES: dict[str, InputFormat] = {
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_TEXTS = {
    "lines": texts.read_lines,
    "paragraphs": texts.read_paragraphs,
    "document": texts.read_document,
}
_HEAD_BYTES = 2**16
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_PARQUET_START = b"PAR1\x15"


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read an input. A byte order mark wins over `encoding`."""

    format: InputFormat = "auto"
    text_field: str = "text"
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        if self.format not in (known := get_args(InputFormat)):
            raise InputError(f"format {self.format!r} is unknown. Choose from {', '.join(known)}.")
        check_encoding(self.encoding)


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD else str(path)


def format_by_name(path: Path) -> InputFormat | None:
    return SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix)


@contextmanager
def open_file(path: Path, reading: Reading, *, in_folder: bool = False) -> Iterator[Source]:
    """In a folder, a file is one text unless its name says otherwise."""
    name = name_of(path)
    size = path.stat().st_size if path != STANDARD and path.is_file() else 0
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STANDARD else stack.enter_context(path.open("rb"))
        with _unpacking(name):
            head, stream = _peek(file)
            if packed := head.startswith(GZIP_START):
                head, stream = _peek(stack.enter_context(gzip.open(stream)))  # type: ignore[arg-type]
        chosen = reading.format if reading.format != "auto" else format_by_name(path)
        if chosen == "parquet" or head.startswith(_PARQUET_START):
            if packed or not size:
                # Parquet is read from its end.
                file = stack.enter_context(tempfile.TemporaryFile())
                with _unpacking(name):
                    shutil.copyfileobj(stream, file)
            yield open_parquet(file, name, reading)
            return
        if in_folder and chosen is None:
            chosen = "document"
        with _unpacking(name):
            source = _open_text(head, stream, name, reading, chosen)
        yield replace(
            source,
            rows=_unpacked(source.rows, name),
            share=lambda: min(1, file.tell() / size) if size else None,
        )


def open_parquet(
    file: Path | BinaryIO, name: str, reading: Reading, constants: Mapping[str, str] = {}
) -> Source:
    require("pyarrow", extra="parquet", purpose=f"Reading {name}")
    from surespan.bulk.formats.parquet import read_parquet

    return read_parquet(file, name=name, text_field=reading.text_field, constants=constants)


def _open_text(
    head: bytes, stream: BinaryIO, name: str, reading: Reading, chosen: InputFormat | None
) -> Source:
    encoding = marked_encoding(head) or reading.encoding
    start = decoded(io.BytesIO(head), encoding).read()
    _check_is_text(head, start, name)
    if chosen is None or (chosen == "csv" and reading.format == "auto"):
        chosen = "jsonl" if _JSON_START.match(start) else chosen or _guess(start, name, reading)
    text = decoded(stream, encoding)
    if chosen == "jsonl":
        return Source(rows=read_json(text, head=start, name=name, text_field=reading.text_field))
    if chosen == "csv":
        marked = encoding != "utf-8"
        return read_csv(text, name=name, text_field=reading.text_field, byte_order_mark=marked)
    return Source(rows=_TEXTS[chosen](text), columns=("line", "text"))


def _guess(start: str, name: str, reading: Reading) -> InputFormat:
    lines = io.StringIO(start, newline="").readlines()
    found = find_header(lines[:1], reading.text_field)
    if (found and found[1].width > 1) or reading.text_field != Reading.text_field:
        return "csv"
    logger.info("Reading each line of %s as a text. --format chooses otherwise.", name)
    return "lines"


def _check_is_text(head: bytes, start: str, name: str) -> None:
    kind = binary_kind(head)
    if kind is None and start.count("\0") > max(2, len(start) // 10):
        kind = "binary, or else UTF-16 that needs --encoding utf-16-le or utf-16-be"
    if kind:
        raise InputError(f"{name} is {kind}. Give text, JSON Lines, CSV or Parquet.")


@contextmanager
def _unpacking(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"cannot decode {name} ({first_line(error)}). Check --encoding.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"cannot unpack {name} ({first_line(error)}). Copy it again.") from None


def _unpacked(rows: Iterator[Row], name: str) -> Iterator[Row]:
    with _unpacking(name):
        yield from rows


def _peek(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """The first bytes, and a stream that still starts with them. A pipe cannot be rewound."""
    head = stream.read(_HEAD_BYTES)
    return head, io.BufferedReader(_Joined(io.BytesIO(head), stream))


class _Joined(io.RawIOBase):
    def __init__(self, first: BinaryIO, second: BinaryIO) -> None:
        self._first, self._second = first, second

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._first.read(len(view)) or self._second.read(len(view))
        view[: len(data)] = data
        return len(data)
