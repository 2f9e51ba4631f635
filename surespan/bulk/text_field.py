"""Finding the text among a row's fields."""

from collections.abc import Iterable
from itertools import islice

from surespan.bulk.rows import InputRow
from surespan.io.csv_lines import find_column
from surespan.io.json_rows import to_json
from surespan.io.rows import Row, RowError

_NAMES_LISTED = 12


def with_text(row: Row, text_field: str) -> InputRow:
    """Pair a row of JSON or CSV with the text in its `text_field`, or with why it has none."""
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
    """Write the message for a text field that is not there.

    Args:
        names: The fields that are there, or None if they must not be quoted.
        wanted: The field that was asked for.
    """
    problem = f"no field is named {wanted!r}"
    remedy = "Name the text's with --text-field"
    if names is not None:
        listed = ", ".join(repr(name[:40]) for name in islice(names, _NAMES_LISTED))
        problem += f" (it has {listed or 'none'})"
    elif "," in wanted:
        remedy += ", once for each field"
    return f"{problem}. {remedy}."
