"""Counting the bad rows that a sample of an input skips."""

from collections.abc import Iterable, Iterator

from surespan.bulk.rows import InputRow


class CountedRows:
    """Passes rows on. `bad` is how many of them had no text, so far."""

    def __init__(self, rows: Iterable[InputRow]) -> None:
        self._rows = rows
        self.bad = 0

    def __iter__(self) -> Iterator[InputRow]:
        for row in self._rows:
            if not isinstance(row.text, str):
                self.bad += 1
            yield row
