"""The terms in a list's file: lines of text as people write them, JSON, or a table's column."""

import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surespan.errors import InputError
from surespan.io.csv_lines import Dialect, find_column, find_header, split_records
from surespan.io.csv_rows import column_names, read_csv
from surespan.io.files import check_readable
from surespan.io.json_rows import PLAIN, read_json_document
from surespan.io.rows import stop_at_bad_row
from surespan.io.text import SAVE_AS_UTF_8, Line, open_input, read_text, split_lines
from surespan.rules.typed_lists import typed_terms

logger = logging.getLogger(__name__)

_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*["{\[\]])')
_NAME_WORD = re.compile(r"(sur|first|last|full|user|vor|nach)?(name[sn]?|noms?|nombres?|naam)")
_COLUMN_WORD = re.compile(
    r"(customer|client|employee|patient|person|contact|member|user|student|vendor|supplier|author"
    r"|account|holder|owner|organi[sz]ation|org|product|project|brand|place|location|entity|value"
    r"|term|word|keyword|text|title|column|id|email|kunde|firma)s?|compan(y|ies)|cit(y|ies)|people|staff"
)
# A named column's header is looked for in this many lines, and any other below this many.
_HEADER_LINES = 30
_TITLE_LINES = 3
_FEWEST_TO_COMPARE = 3


def read_terms(path: Path, column: str | None) -> list[str]:
    """Read a list's terms.

    Args:
        path: Text, JSON, or a table, as its content and name show.
        column: The column of a table that has the terms, or the key of JSON objects.

    Raises:
        InputError: The list is empty, or could be read in two ways.
    """
    check_readable(path)
    with open_input(path) as file:
        text, guess = read_text(file, None, SAVE_AS_UTF_8)
    if guess:
        logger.warning("%s: %s. If that is wrong, save it as UTF-8.", path, guess)
    if "\0" in text:
        raise InputError(f"{path} has NUL characters, as UTF-16 has. {SAVE_AS_UTF_8}")
    if text.startswith("{\\rtf"):
        raise InputError(f"{path} is RTF. Save it as plain text.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if _JSON_START.match(text):
        terms = list(_json_terms(text, column, path))
    elif column:
        terms = _named_column(_ended_lines(text), column, path)
    elif suffix in (".csv", ".tsv"):
        terms = _without_header(list(_only_column(text, suffix, path)), path)
    else:
        terms = typed_terms(split_lines(text), str(path))
        if len(terms) > 1 and _NAME_WORD.fullmatch(terms[0].casefold()):
            del terms[0]
    terms = [term.strip() for term in terms if term.strip().strip("-:")]
    if not terms:
        raise InputError(f"the list {path} is empty. Write one term on each line.")
    return terms


def _json_terms(text: str, column: str | None, path: Path) -> Iterator[str]:
    rows = read_json_document(io.StringIO(text), PLAIN, name=str(path))
    for row in stop_at_bad_row(rows, str(path)):
        yield from _strings(row.value, column, f"{path}, {row.place}")


def _strings(value: Any, column: str | None, place: str) -> Iterator[str]:
    """Yield the terms of a JSON value: an object's are under `column`, or under its only key."""
    unread = [value]
    while unread:
        value = unread.pop()
        match value:
            case str():
                yield value
            case list():
                unread += reversed(value)
            case dict() if column in value:
                unread.append(value[column])
            case dict() if len(value) == 1 and (not column or _wraps_a_list(value)):
                unread += value.values()
            case dict():
                raise InputError(
                    f"{place}: an object with the keys {list(value)!r:.200}. Name the key of the "
                    "terms with `column`, or write a list of strings."
                )
            case int() | float():
                raise InputError(f"{place}: {value!r:.40} is no text. Put each term in quotes.")


def _wraps_a_list(value: dict[str, Any]) -> bool:
    return any(isinstance(inside, list) for inside in value.values())


def _ended_lines(text: str) -> list[Line]:
    return [(number, f"{line}\n") for number, line in split_lines(text)]


def _named_column(lines: list[Line], column: str, path: Path) -> list[str]:
    found = find_header(lines[:_HEADER_LINES], column, tabs_first=".tsv" in path.name.lower())
    if found is None:
        raise InputError(
            f"{path} has no column {column!r}: it starts with {lines[0][1].strip()!r:.200}. Give "
            "`column` as the header has it."
        )
    dialect, header = found
    columns = column_names(header.cells or [])
    name = find_column(columns, column)
    rows = read_csv(lines[header.last :], dialect, columns, name=str(path))
    return [row.value[name] for row in stop_at_bad_row(rows, str(path))]


def _separator(text: str, suffix: str) -> str:
    if suffix == ".tsv":
        return "\t"
    for separator in "\t;|":
        if separator in text:
            return separator
    return ","


def _only_column(text: str, suffix: str, path: Path) -> Iterator[str]:
    dialect = Dialect(_separator(text, suffix), padded=True)
    for record in split_records(_ended_lines(text), dialect, name=str(path)):
        place = f"{path}, line {record.first}"
        if record.cells is None or record.last > record.first:
            raise InputError(f"{place}: a quote is not closed. Write one term on each line.")
        if record.width > 1:
            raise InputError(
                f"{place}: {record.width} columns, {record.cells!r:.200}. Name that of the terms "
                "with `column`, or write one term on each line, in quotes if it has a comma."
            )
        for cell in record.cells:
            if cell.strip():
                yield cell


def _without_header(cells: list[str], path: Path) -> list[str]:
    """Drop the cell that names the column. In doubt refuse, since a dropped name would leak."""
    for index, cell in enumerate(cells[: _TITLE_LINES + 1]):
        if _is_header(cell):
            logger.info("%s: took %r for the header, and not for a term.", path, cell[:60])
            return cells[:index] + cells[index + 1 :]
    if len(cells) <= _FEWEST_TO_COMPARE:
        return cells
    first, *others = cells
    if len(first.split()) == 1 and all(len(cell.split()) > 1 for cell in others):
        raise InputError(
            f"{path} starts with {first[:60]!r}, which is unlike the other terms. If it is the "
            "header, give it as `column`. If it is a term, put the header `name` above it."
        )
    return cells


def _is_header(cell: str) -> bool:
    """Tell whether a cell is made of words for columns, or is two words of which one is `name`."""
    without_camel_case = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell.strip())
    words = re.split(r"[\s_-]+", without_camel_case.casefold())
    if len(words) == 2 and any(_NAME_WORD.fullmatch(word) for word in words):
        return True
    return all(_NAME_WORD.fullmatch(word) or _COLUMN_WORD.fullmatch(word) for word in words)
