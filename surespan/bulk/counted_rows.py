"""Counting the rows that a sample of an input passes over."""

from collections.abc import Iterable, Iterator

from surespan.bulk.rows import InputRow


class CountedRows:
    """Passes rows on. `bad` is how many of them had no text, so far."""

    def __init__(self, rows: Iterable[InputRow]) -> None:
        self._rows = rows
        self.bad = 0

    def __iter__(self) -> Iterator[InputRow]:
        for row in self._rows:
            self.bad += not isinstance(row.text, str)
            yield row
