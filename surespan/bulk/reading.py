"""Opening one input file as rows with a text, in the format that its name or content shows."""

import io
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

from surespan.bulk.from_csv import open_csv
from surespan.bulk.from_json import json_rows
from surespan.bulk.from_parquet import open_parquet
from surespan.bulk.rows import BulkInput, InputRow
from surespan.errors import InputError, check_choice
from surespan.io.csv_lines import is_table
from surespan.io.json_rows import Number
from surespan.io.text import (
    InputFile,
    LimitedText,
    decoding_error,
    encodable,
    numbered_lines,
    numbered_paragraphs,
    open_input,
)

logger = logging.getLogger(__name__)

InputFormat = Literal["auto", "jsonl", "csv", "parquet", "lines", "paragraphs", "document"]

_SUFFIXES: dict[str, InputFormat] = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_GUESSES = {
    "jsonl": "JSON",
    "csv": "a table",
    "lines": "prose, with each line as a text",
    "document": "one text",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_PARQUET_START = b"PAR1\x15"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an input.

    Args:
        format: "auto" goes by the file's name, and then by its content.
        text_field: The field or column that holds the text, in any case.
        encoding: That of a file with no byte order mark. None detects it.
        may_quote: Whether a message about the whole file may show some of it.
        prose: What one text is in a file of prose, where `format` is "auto".
        needs_text: Whether a table with no `text_field` is refused, or gives rows with no text.
    """

    format: InputFormat = "auto"
    text_field: str = "text"
    encoding: str | None = None
    may_quote: bool = True
    prose: Literal["lines", "document"] = "lines"
    needs_text: bool = True

    def __post_init__(self) -> None:
        check_choice("format", self.format, get_args(InputFormat))
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            problem = f"the encoding {self.encoding!r} is unknown"
            raise InputError(f"{problem}. Give one such as cp1252 or shift_jis.") from None

    def flags(self) -> list[str]:
        """List the options that are not at their defaults, as a command line has them."""
        flags = []
        if self.format != ReadOptions.format:
            flags.append(f"--format={self.format}")
        if self.text_field != ReadOptions.text_field:
            flags.append(f"--text-field={self.text_field}")
        if self.encoding is not None:
            flags.append(f"--encoding={self.encoding}")
        return flags

    def format_of(self, path: Path) -> InputFormat | None:
        """Return the format that was asked for, or else the one that the name shows, if any."""
        if self.format == "auto":
            return format_by_name(path)
        return self.format


def format_by_name(path: Path) -> InputFormat | None:
    """Return the format that a file's suffix shows, or None if it shows none."""
    return _SUFFIXES.get(suffix_of(path))


def suffix_of(path: Path) -> str:
    """Return the last suffix of a name in lower case, but for any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_file(path: Path, options: ReadOptions, *, in_folder: bool = False) -> Iterator[BulkInput]:
    """Open one file as rows.

    Args:
        path: A file, which may be compressed, or "-" for standard input.
        options: How to read it.
        in_folder: Whether it is one of a folder's, and so one text unless its name shows a format.
    """
    format = options.format_of(path)
    if format is None and in_folder:
        format = "document"
    with open_input(path) as file:
        if format != "parquet" and not file.head.startswith(_PARQUET_START):
            yield _open_text(file, options, format)
            return
        with _seekable(path, file) as parquet:
            yield open_parquet(
                parquet, file.name, text_field=options.text_field, needs_text=options.needs_text
            )


@contextmanager
def _seekable(path: Path, file: InputFile) -> Iterator[Path | BinaryIO]:
    """Copy a pipe or a compressed file, since Parquet is read from its end."""
    if file.size and not file.is_compressed:
        yield path
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file.stream, copy)
        yield copy


def _open_text(file: InputFile, options: ReadOptions, format: InputFormat | None) -> BulkInput:
    text = file.decode(options.encoding)
    if text.head.count("\0") > max(2, len(text.head) // 10):
        raise InputError(
            f"{file.name} is binary, or else UTF-16 that needs --encoding utf-16-le or utf-16-be. "
            "Give text, JSON Lines, CSV or Parquet."
        )
    if text.guess:
        guess = text.guess if options.may_quote else f"took the file for {text.stream.encoding}"
        logger.warning("%s: %s. --encoding chooses otherwise.", file.name, guess)
    is_misnamed = format == "csv" and options.format == "auto" and _JSON_START.match(text.head)
    if format is None or is_misnamed:
        format = _guess_format(text.head, options)
        logger.warning("Reading %s as %s. --format chooses otherwise.", file.name, _GUESSES[format])

    if format == "jsonl":
        source = BulkInput(
            rows=json_rows(
                text, file.name, text_field=options.text_field, may_quote=options.may_quote
            )
        )
    elif format == "csv":
        source = open_csv(
            text,
            file.name,
            text_field=options.text_field,
            needs_text=options.needs_text,
            may_quote=options.may_quote,
            tabs_first=suffix_of(Path(file.name)) == ".tsv",
        )
    else:
        columns = ["line", "text"]
        if format == "document" and options.prose == "document":
            columns = ["text"]
        source = BulkInput(rows=_prose_rows(text.stream, format), columns=columns, is_prose=True)
    return replace(source, share=lambda _: file.share_read())


def _guess_format(head: str, options: ReadOptions) -> InputFormat:
    if _JSON_START.match(head):
        return "jsonl"
    lines = list(numbered_lines(io.StringIO(head, newline="")))
    if options.text_field != ReadOptions.text_field or is_table(lines, options.text_field):
        return "csv"
    if not head.strip():
        # As lines, a blank file has no rows.
        return "lines"
    return options.prose


def _prose_rows(stream: LimitedText, unit: InputFormat) -> Iterator[InputRow]:
    if unit == "document":
        # Line ends are kept, so that offsets count in the file as it is.
        yield _prose_row(1, stream.read(), {})
        return
    texts = numbered_paragraphs(stream) if unit == "paragraphs" else numbered_lines(stream)
    for line, text in texts:
        if text.strip():
            yield _prose_row(line, text.rstrip("\r\n"), {"line": Number(str(line))})


def _prose_row(line: int, text: str, other_fields: dict[str, Any]) -> InputRow:
    fields = {**other_fields, "text": encodable(text)}
    return InputRow(f"line {line}", fields, decoding_error(text) or text, len(text))
