"""Opening one input file as rows with a text, in the format that its name or content shows."""

import io
import logging
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

from surespan.bulk.rows import ADDED, ADDED_BY_REDACT, BulkInput, InputRow, ends_as_ours
from surespan.errors import InputError, check_choice
from surespan.extras import require
from surespan.io.csv_lines import SEPARATORS, find_column, find_header, is_table
from surespan.io.csv_rows import column_names, read_csv, unescape_cell
from surespan.io.json_rows import (
    EXACT,
    Number,
    is_document,
    read_json_document,
    read_json_lines,
    to_json,
    unwrap,
)
from surespan.io.rows import Row, RowError
from surespan.io.text import (
    DecodedFile,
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
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
}
_GUESSES = {
    "jsonl": "JSON",
    "csv": "a table",
    "lines": "prose, with each line as a text",
    "document": "one text",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
# The header is looked for in this many lines.
_HEADER_LINES = 30


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read an input. A byte order mark wins over `encoding`, and None detects one."""

    format: InputFormat = "auto"
    text_field: str = "text"
    encoding: str | None = None
    # Whether a message about the whole file may show some of it.
    may_quote: bool = True
    # What one text is in a file of prose, where `format` is auto.
    prose: Literal["lines", "document"] = "lines"
    # Whether a table with no `text_field` is refused, or gives rows that have no text.
    needs_text: bool = True

    def __post_init__(self) -> None:
        check_choice("format", self.format, get_args(InputFormat))
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            problem = f"the encoding {self.encoding!r} is unknown"
            raise InputError(f"{problem}. Give one such as cp1252 or shift_jis.") from None

    def flags(self) -> list[str]:
        """The options that are not at their defaults, as a command line has them."""
        usual = {"format": "auto", "text_field": "text", "encoding": None}
        chosen = [name for name, default in usual.items() if getattr(self, name) != default]
        return [f"--{name.replace('_', '-')}={getattr(self, name)}" for name in chosen]

    def format_of(self, path: Path) -> InputFormat | None:
        return format_by_name(path) if self.format == "auto" else self.format


def format_by_name(path: Path) -> InputFormat | None:
    return _SUFFIXES.get(suffix_of(path))


def suffix_of(path: Path) -> str:
    """Return the last suffix of a name in lower case, but for any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_file(path: Path, options: ReadOptions, *, in_folder: bool = False) -> Iterator[BulkInput]:
    """Open a file or standard input. In a folder, a file is one text unless its name says not."""
    chosen = options.format_of(path)
    with open_input(path) as file:
        if chosen != "parquet" and not file.head.startswith(b"PAR1\x15"):
            yield _open_text(file, options, chosen or ("document" if in_folder else None))
        elif file.size and not file.is_compressed:
            yield open_parquet(path, file.name, options, {})
        else:
            # Parquet is read from its end.
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(file.stream, copy)
                yield open_parquet(copy, file.name, options, {})


def _open_text(file: InputFile, options: ReadOptions, chosen: InputFormat | None) -> BulkInput:
    text = file.decode(options.encoding)
    if text.head.count("\0") > max(2, len(text.head) // 10):
        raise InputError(
            f"{file.name} is binary, or else UTF-16 that needs --encoding utf-16-le or utf-16-be. "
            "Give text, JSON Lines, CSV or Parquet."
        )
    if text.guess:
        guess = text.guess if options.may_quote else f"took the file for {text.stream.encoding}"
        logger.warning("%s: %s. --encoding chooses otherwise.", file.name, guess)
    is_misnamed = chosen == "csv" and options.format == "auto" and _JSON_START.match(text.head)
    if chosen is None or is_misnamed:
        chosen = _guess_format(text.head, options)
        logger.warning("Reading %s as %s. --format chooses otherwise.", file.name, _GUESSES[chosen])
    if chosen == "jsonl":
        source = BulkInput(rows=_json_rows(text, file.name, options))
    elif chosen == "csv":
        source = _open_csv(text, file.name, options)
    else:
        columns = ("text",) if chosen == options.prose == "document" else ("line", "text")
        source = BulkInput(rows=_prose_rows(text.stream, chosen), columns=columns, is_prose=True)
    return replace(source, share=lambda _: file.share_read())


def _guess_format(head: str, options: ReadOptions) -> InputFormat:
    if _JSON_START.match(head):
        return "jsonl"
    lines = list(numbered_lines(io.StringIO(head, newline="")))
    if options.text_field != ReadOptions.text_field or is_table(lines, options.text_field):
        return "csv"
    # As lines, a blank file has no rows.
    return options.prose if head.strip() else "lines"


def _prose_rows(stream: LimitedText, unit: InputFormat) -> Iterator[InputRow]:
    def row(number: int, text: str, **values: Any) -> InputRow:
        values["text"] = encodable(text)
        return InputRow(f"line {number}", values, decoding_error(text) or text, len(text))

    if unit == "document":
        # Line ends are kept, so that offsets count in the file as it is.
        yield row(1, stream.read())
        return
    texts = numbered_paragraphs(stream) if unit == "paragraphs" else numbered_lines(stream)
    for number, text in texts:
        if text.strip():
            yield row(number, text.rstrip("\r\n"), line=Number(str(number)))


def _json_rows(text: DecodedFile, name: str, options: ReadOptions) -> Iterator[InputRow]:
    rows, text_field = read_json_lines(text.stream, EXACT), options.text_field
    if is_document(text.head):
        rows = read_json_document(text.stream, EXACT, name=name, may_quote=options.may_quote)
    for row in _unwrapped(rows, name, text_field):
        if isinstance(row.value, str):
            row = replace(row, value={text_field: row.value})
        elif not isinstance(row.value, dict):
            message = f'not an object. Write {{"{text_field}": "..."}}.'
            row = replace(row, value={}, error=RowError("malformed", message, to_json(row.value)))
        yield _with_text(row, text_field)


def _unwrapped(rows: Iterator[Row], name: str, text_field: str) -> Iterator[Row]:
    """Unwrap a file only if it starts with wrapped records, so that no ordinary row is lost."""

    def has_text(value: object) -> bool:
        return isinstance(value, dict) and find_column(value, text_field) is not None

    is_wrapped = False
    for number, row in enumerate(rows):
        inside = unwrap(row, has_text)
        if number == 0 and inside and has_text(inside[0].value):
            logger.warning(
                "Reading the records that the object in %s wraps, and no other key.", name
            )
            is_wrapped = True
        yield from inside if is_wrapped and inside is not None else [row]


def _open_csv(text: DecodedFile, name: str, options: ReadOptions) -> BulkInput:
    lines, text_field = numbered_lines(text.stream), options.text_field
    top = list(islice(lines, _HEADER_LINES))
    filled = [line.strip() for _, line in top if line.strip()]
    if not filled:
        return BulkInput(rows=iter(()))
    tabs_first = suffix_of(Path(name)) == ".tsv"
    found = find_header(top, text_field, tabs_first=tabs_first)
    cells = max((filled[0].split(separator) for separator in SEPARATORS), key=len)
    if found is None and not options.needs_text:
        found = find_header(top, cells[0].strip('"'), tabs_first=tabs_first)
    if found is None:
        # With no header, these are the first row's cells.
        problem = missing_field(cells if options.may_quote else None, text_field)
        raise InputError(f"{name}, header: {problem}")
    dialect, header = found
    if error := decoding_error(header.written):
        raise InputError(f"{name}, line {header.first}: {error.message}")
    if header.first > 1:
        logger.info("The header of %s is on line %d.", name, header.first)
    names = header.cells or []
    is_our_output = ends_as_ours(names, ADDED[0]) or ends_as_ours(names, ADDED_BY_REDACT[0])
    if is_our_output:
        names = [unescape_cell(name, is_text=False) for name in names]
    columns = column_names(names)
    text_column = find_column(columns, text_field)

    def rows() -> Iterator[InputRow]:
        below = chain(top[header.last :], lines)
        for row in read_csv(below, dialect, columns, name=name, strict=not options.may_quote):
            if is_our_output:
                for column, cell in row.value.items():
                    row.value[column] = unescape_cell(cell, is_text=column == text_column)
            yield _with_text(row, text_field)

    has_mark = text.stream.encoding != "utf-8"
    return BulkInput(
        rows=rows(), columns=columns, separator=dialect.separator, byte_order_mark=has_mark
    )


def open_parquet(
    file: Path | BinaryIO, name: str, options: ReadOptions, constants: Mapping[str, str]
) -> BulkInput:
    require("pyarrow", extra="parquet", purpose=f"Reading {name}")
    from surespan.io.parquet import read_parquet

    schema, total, rows = read_parquet(file, name=name, constants=constants)
    if len(set(schema.names)) < len(schema.names):
        raise InputError(f"{name} has two columns of one name. Rename one of them.")
    column = find_column(schema.names, options.text_field)
    if column is None and options.needs_text:
        raise InputError(f"{name}: {missing_field(schema.names, options.text_field)}")
    kind = "null" if column is None else str(schema.field(column).type)
    if not re.match(r"(dictionary<values=)?(large_)?(string|binary|null)", kind):
        problem = f"the column {column!r} holds {kind}"
        raise InputError(f"{name}: {problem}. Name one of strings with --text-field.")

    def text_of(row: Row) -> str | RowError:
        raw: bytes | None = None if column is None else row.value.bytes_of(column)
        if raw is None:
            return RowError("no_text", f"{column!r} is null. A text must be a string.")
        try:
            return raw.decode()
        except UnicodeDecodeError:
            return RowError("undecodable", f"{column!r} is not UTF-8. Write the file again.")

    return BulkInput(
        rows=(InputRow(r.place, r.value, text_of(r), r.size) for r in rows),
        columns=schema.names,
        arrow_schema=schema,
        share=lambda done: done / max(total, 1),
    )


def _with_text(row: Row, text_field: str) -> InputRow:
    name = find_column(row.value, text_field)
    if row.error:
        text = row.error
    elif name is None:
        text = RowError("no_text", missing_field(row.value, text_field))
    elif not isinstance(row.value[name], str):
        shown = to_json(row.value[name])[:40]
        text = RowError("no_text", f"{name!r} is {shown}. A text must be a string.")
    else:
        text = row.value[name]
    return InputRow(row.place, row.value, text, row.size)


def missing_field(names: Iterable[str] | None, wanted: str) -> str:
    listed = ", ".join(repr(name[:40]) for name in list(names or ())[:12]) or "none"
    has = "" if names is None else f" (it has {listed})"
    one_each = ", once for each field" if "," in wanted and names is None else ""
    return f"no field is named {wanted!r}{has}. Name the text's with --text-field{one_each}."
