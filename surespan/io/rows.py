"""The rows that every reader yields. A bad row is data too, so the caller chooses what to do."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from surespan.errors import InputError


class RowError(NamedTuple):
    """Why a row cannot be used. `raw` is the row as written, if its fields could not be read."""

    code: Literal["malformed", "undecodable", "unreadable", "no_text", "model_failed"]
    message: str
    raw: str | None = None


@dataclass(frozen=True, slots=True)
class Row:
    """A JSON value, or a table's cells by column.

    `place` is for messages, as "line 7". `size` is roughly its length in characters.
    """

    place: str
    value: Any
    size: int
    error: RowError | None = None


def stop_at_bad_row(rows: Iterable[Row], name: str) -> Iterator[Row]:
    """Yield the rows of the file `name`, and raise InputError at the first bad one."""
    for row in rows:
        if row.error:
            raise InputError(f"{name}, {row.place}: {row.error.message}")
        yield row
