"""A table's columns come first, but JSON records may bring a new one at any row."""

from collections.abc import Iterator
from typing import BinaryIO

from surespan.bulk.formats.jsonl import json_line, members
from surespan.bulk.results import ADDED, Results, kept_names
from surespan.bulk.rows import Fields, Source


class Spool:
    """All the results, held in `scratch`, to be read any number of times."""

    def __init__(self, results: Results, source: Source, scratch: BinaryIO) -> None:
        self._scratch = scratch
        # If `model` is the user's, the rows bring its new name.
        names = dict.fromkeys(kept_names(source.columns, model_is_ours=True).values())
        for chunk in results:
            for result in chunk:
                fields = result.fields()
                names.update(dict.fromkeys(fields))
                scratch.write(json_line(fields))
        # Without those that we add.
        self.columns = [name for name in names if name not in ADDED]

    def __iter__(self) -> Iterator[Fields]:
        self._scratch.seek(0)
        return (members(line.decode()) for line in self._scratch)
