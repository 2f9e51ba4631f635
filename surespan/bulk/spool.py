"""Holding a job's rows in a scratch file until all the columns of a table are known."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from surespan.bulk.rows import BulkInput, Layout, OutputChunks, kept_names
from surespan.io.json_rows import EXACT, to_json
from surespan.io.text import encodable


class Spool:
    """Stores every row, since a table starts with its columns and any row may bring a new one.

    Iterating gives each row's fields, and can be repeated.

    Args:
        chunks: The rows, which are all read at once.
        source: The input, whose known columns come first.
        layout: What the job adds to each row.
        scratch: An empty file that is open for writing and reading.
    """

    def __init__(
        self, chunks: OutputChunks, source: BulkInput, layout: Layout, scratch: BinaryIO
    ) -> None:
        self._scratch = scratch
        # If `model` is the user's, the rows bring its new name.
        known = kept_names(source.columns, layout.added, model_is_ours=True)
        columns = dict.fromkeys(layout.rename(name) for name in known.values())
        for chunk in chunks:
            for row in chunk:
                fields = row.fields(layout)
                columns.update(dict.fromkeys(fields))
                scratch.write(f"{to_json(fields)}\n".encode())
        self.kept_columns = [name for name in columns if name not in layout.added]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        self._scratch.seek(0)
        for line in self._scratch:
            yield EXACT.decode(line.decode())


def as_cell(value: Any) -> str:
    """Return a string as it is, and any other value as JSON."""
    if isinstance(value, str):
        return encodable(value)
    return to_json(value)
