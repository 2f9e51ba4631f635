"""CSV with a record in each row and lists in some cells: Label Studio's, or a data frame's."""

import ast
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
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
    for separator in SEPARATORS:
        dialect = Dialect(separator, padded=False)
        sample = list(islice(_records(text, dialect), _SAMPLE))
        if not sample or len(sample[0]) < 2:
            continue
        header, *rows = sample
        whole_rows = [row for row in rows if len(row) == len(header)]
        columns = list(zip(*whole_rows, strict=True))
        if 2 * len(whole_rows) > len(rows) and any(map(_holds_lists, columns)):
            if any(map(_holds_tags, columns)):
                return None
            return dialect
    return None


def list_records(text: str, dialect: Dialect, source: Source) -> Iterator[Placed]:
    """Yield each row as a record, with its lists parsed."""
    lines = numbered_lines(io.StringIO(text, newline=""))
    name = str(source.path)
    header = next(record.cells for record in split_records(lines, dialect) if record.cells)
    columns = column_names(header)
    rows = list(stop_at_bad_row(read_csv(lines, dialect, columns, name=name), name))
    list_columns = []
    for column in columns:
        if _holds_lists(row.value.get(column) for row in rows):
            list_columns.append(column)
    for row in rows:
        record: dict[str, Any] = dict(row.value)
        for column in list_columns:
            record[column] = _as_list(record.get(column) or "[]", source, row.place)
        if "was_cancelled" in record:
            record["was_cancelled"] = record["was_cancelled"].casefold() == "true"
        yield row.place, unescaped(record, source)


def _records(text: str, dialect: Dialect) -> Iterator[list[str]]:
    for record in split_records(numbered_lines(io.StringIO(text, newline="")), dialect):
        if record.written.strip():
            yield record.cells or []


def _holds_tags(column: Sequence[str]) -> bool:
    return "O" in column and 2 * sum(map(is_tag, column)) > len(column)


def _holds_lists(column: Iterable[str | None]) -> bool:
    """Tell whether most cells start a list. One that is cut short then does not hide the others."""
    filled = opened = closed = 0
    for cell in column:
        if not cell:
            continue
        filled += 1
        if _LIST_START.match(cell):
            opened += 1
            closed += cell.endswith("]")
    return 2 * opened > filled and closed > 0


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
