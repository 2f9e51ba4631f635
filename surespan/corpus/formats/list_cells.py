"""CSV with a record in each row and lists in some cells: Label Studio's, or a data frame's."""

import ast
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from surespan.corpus.formats.predictions import unescaped
from surespan.corpus.formats.tag_names import is_tag
from surespan.corpus.source import Placed, Source
from surespan.io.csv_lines import SEPARATORS, Dialect, split_records
from surespan.io.csv_rows import column_names, read_csv
from surespan.io.rows import stop_at_bad_row
from surespan.io.text import numbered_lines

_SAMPLE = 2_000
_LIST_START = re.compile(r"""\[\s*([\]\[{('"]|-?\d+[\s,\]])""")
_ITEM = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++"""
# numpy prints no commas, and Python would read its strings as one.
_FLAT = re.compile(rf"\[(?:[\s,]*+(?:{_ITEM}))*+\s*\]")


def list_table(text: str) -> Dialect | None:
    """Return the separator, if this is such a table and not one with a word in each row."""
    for dialect in (Dialect(separator, padded=False) for separator in SEPARATORS):
        header, *rows = [*islice(_records(text, dialect), _SAMPLE)] or [[]]
        whole = [row for row in rows if len(row) == len(header) > 1]
        columns = list(zip(*whole, strict=True))
        if 2 * len(whole) > len(rows) and any(map(_holds_lists, columns)):
            has_tags = any("O" in own and 2 * sum(map(is_tag, own)) > len(own) for own in columns)
            return None if has_tags else dialect
    return None


def list_records(text: str, dialect: Dialect, source: Source) -> Iterator[Placed]:
    lines, name = numbered_lines(io.StringIO(text, newline="")), str(source.path)
    columns = column_names(next(own.cells for own in split_records(lines, dialect) if own.cells))
    rows = list(stop_at_bad_row(read_csv(lines, dialect, columns, name=name), name))
    lists = [key for key in columns if _holds_lists(row.value.get(key) for row in rows)]
    for row in rows:
        record: dict[str, Any] = dict(row.value)
        for key in lists:
            record[key] = _as_list(record.get(key) or "[]", source, row.place)
        if "was_cancelled" in record:
            record["was_cancelled"] = record["was_cancelled"].casefold() == "true"
        yield row.place, unescaped(record, source)


def _records(text: str, dialect: Dialect) -> Iterator[list[str]]:
    records = split_records(numbered_lines(io.StringIO(text, newline="")), dialect)
    return (record.cells or [] for record in records if record.written.strip())


def _holds_lists(column: Iterable[str | None]) -> bool:
    """A cell that is cut short is then an error, and does not hide the others."""
    filled = list(filter(None, column))
    lists = [cell for cell in filled if _LIST_START.match(cell)]
    return 2 * len(lists) > len(filled) and any(own.endswith("]") for own in lists)


def _as_list(cell: str, source: Source, place: str) -> Any:
    try:
        with suppress(ValueError):
            return json.loads(cell)
        if _FLAT.fullmatch(cell.strip()):
            return list(map(ast.literal_eval, re.findall(_ITEM, cell)))
        # Through JSON, so that tuples become lists.
        return json.loads(json.dumps(ast.literal_eval(cell)))
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise source.error(
            place,
            f"{cell[:60]!r} is not a whole list, as JSON or Python writes one. Mend it, or if "
            "numpy wrote it, save the table as JSON Lines.",
        ) from None
