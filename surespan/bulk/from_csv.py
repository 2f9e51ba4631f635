"""The rows of a bulk job from a table of separated values."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

from surespan.bulk.rows import BulkInput, InputRow, ends_as_ours
from surespan.bulk.text_field import missing_field, with_text
from surespan.errors import InputError
from surespan.io.csv_lines import SEPARATORS, find_column, find_header
from surespan.io.csv_rows import column_names, read_csv, unescape_cell
from surespan.io.text import DecodedFile, decoding_error, numbered_lines

logger = logging.getLogger(__name__)

# The header is looked for in this many lines.
_HEADER_LINES = 30


def open_csv(
    text: DecodedFile,
    name: str,
    *,
    text_field: str,
    needs_text: bool,
    may_quote: bool,
    tabs_first: bool,
) -> BulkInput:
    """Find a table's header and separator, and open the rows below it.

    Args:
        text: The open file.
        name: What messages call it.
        text_field, needs_text, may_quote: As in `ReadOptions`.
        tabs_first: Whether the tab is the likeliest separator.
    """
    lines = numbered_lines(text.stream)
    top = list(islice(lines, _HEADER_LINES))
    filled = [line.strip() for _, line in top if line.strip()]
    if not filled:
        return BulkInput(rows=iter(()))

    found = find_header(top, text_field, tabs_first=tabs_first)
    first_cells = max((filled[0].split(separator) for separator in SEPARATORS), key=len)
    if found is None and not needs_text:
        found = find_header(top, first_cells[0].strip('"'), tabs_first=tabs_first)
    if found is None:
        # With no header, these cells are data.
        problem = missing_field(first_cells if may_quote else None, text_field)
        raise InputError(f"{name}, header: {problem}")
    dialect, header = found
    if error := decoding_error(header.written):
        raise InputError(f"{name}, line {header.first}: {error.message}")
    if header.first > 1:
        logger.info("The header of %s is on line %d.", name, header.first)

    names = header.cells or []
    is_our_output = ends_as_ours(names, "entities") or ends_as_ours(names, "redactions")
    if is_our_output:
        names = [unescape_cell(cell, is_text=False) for cell in names]
    columns = column_names(names)
    text_column = find_column(columns, text_field)

    def rows() -> Iterator[InputRow]:
        below = chain(top[header.last :], lines)
        for row in read_csv(below, dialect, columns, name=name, strict=not may_quote):
            if is_our_output:
                for column, cell in row.value.items():
                    row.value[column] = unescape_cell(cell, is_text=column == text_column)
            yield with_text(row, text_field)

    return BulkInput(
        rows=rows(),
        columns=columns,
        separator=dialect.separator,
        byte_order_mark=text.stream.encoding != "utf-8",
    )
