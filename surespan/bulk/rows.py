"""What every format is read into."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

InputFormat = Literal["auto", "jsonl", "csv", "parquet", "lines", "paragraphs", "document"]
OutputFormat = Literal["auto", "jsonl", "csv", "parquet"]

# Enough text for batches of even length, and little enough to keep memory flat and a kill cheap.
_CHUNK_CHARACTERS = 100_000
_CHUNK_ROWS = 1_000
_CHUNK_SIZE = 1_000_000


@dataclass(frozen=True, slots=True)
class Json:
    """A value as its JSON text. Decoding it would round long decimals and make 1e999 invalid."""

    written: str


NULL = Json("null")
Value = str | Json
Fields = Mapping[str, Value]


class Problem(NamedTuple):
    """Why a row has no entities. `raw` is the row as written, if its fields could not be read."""

    code: Literal["malformed", "undecodable", "unreadable", "no_text", "model_failed"]
    message: str
    raw: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    """`place` is for messages, as "line 7". `size` is roughly the characters in all its fields."""

    place: str
    fields: Fields
    text: str | Problem
    size: int


@dataclass(frozen=True, kw_only=True)
class Source:
    """An input's rows, and what its output should copy from it."""

    rows: Iterator[Row]
    # Those known before any row is read.
    columns: Collection[str] = ()
    separator: str | None = None
    byte_order_mark: bool = True
    arrow_schema: Any = None
    # How much has been read, from 0 to 1, where that is known.
    share: Callable[[], float | None] = lambda: None


@dataclass(frozen=True)
class Chunk:
    """The rows that go through the model together. The same input always gives the same chunks."""

    rows: list[Row]
    share: float | None

    @property
    def texts(self) -> list[str]:
        return [row.text for row in self.rows if isinstance(row.text, str)]


def chunks_of(source: Source) -> Iterator[Chunk]:
    rows: list[Row] = []
    characters = size = 0
    for row in source.rows:
        rows.append(row)
        characters += len(row.text) if isinstance(row.text, str) else 0
        size += row.size
        if characters >= _CHUNK_CHARACTERS or len(rows) >= _CHUNK_ROWS or size >= _CHUNK_SIZE:
            yield Chunk(rows, source.share())
            rows, characters, size = [], 0, 0
    if rows:
        yield Chunk(rows, source.share())


def find_field(names: Collection[str], wanted: str) -> str | None:
    """`wanted`, or else the only name that differs from it in case or outer space alone."""
    if wanted in names:
        return wanted
    close = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
    return close[0] if len(close) == 1 else None


def missing_field(names: Iterable[str], wanted: str) -> str:
    listed = ", ".join(repr(name[:40]) for name in list(names)[:12]) or "none"
    return f"no field is named {wanted!r} (it has {listed}). Name the text's with --text-field."


def text_in(fields: Fields, wanted: str) -> str | Problem:
    name = find_field(fields, wanted)
    if name is None:
        return Problem("no_text", missing_field(fields, wanted))
    value = fields[name]
    if isinstance(value, Json):
        return Problem("no_text", f"{name!r} is {value.written[:40]}. A text must be a string.")
    return value


def as_json(value: object) -> Json:
    return Json(json.dumps(value, ensure_ascii=False))
