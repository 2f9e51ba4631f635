"""The rows of a bulk job from JSON Lines, or from one JSON document."""

import logging
from collections.abc import Iterator
from dataclasses import replace

from surespan.bulk.rows import InputRow
from surespan.bulk.text_field import with_text
from surespan.io.csv_lines import find_column
from surespan.io.json_rows import (
    EXACT,
    is_document,
    read_json_document,
    read_json_lines,
    to_json,
    unwrap,
)
from surespan.io.rows import Row, RowError
from surespan.io.text import DecodedFile

logger = logging.getLogger(__name__)


def json_rows(
    text: DecodedFile, name: str, *, text_field: str, may_quote: bool
) -> Iterator[InputRow]:
    """Yield a row for each record. A bare string is a record with only a text.

    Args:
        text: The open file.
        name: What messages call it.
        text_field, may_quote: As in `ReadOptions`.
    """
    if is_document(text.head):
        rows = read_json_document(text.stream, EXACT, name=name, may_quote=may_quote)
    else:
        rows = read_json_lines(text.stream, EXACT)
    for row in _unwrapped(rows, name, text_field):
        if isinstance(row.value, str):
            row = replace(row, value={text_field: row.value})
        elif not isinstance(row.value, dict):
            message = f'not an object. Write {{"{text_field}": "..."}}.'
            row = replace(row, value={}, error=RowError("malformed", message, to_json(row.value)))
        yield with_text(row, text_field)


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
        if is_wrapped and inside is not None:
            yield from inside
        else:
            yield row
