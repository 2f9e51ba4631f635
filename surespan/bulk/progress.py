"""Counting rows, and showing the count."""

import logging
import time
from typing import Self

from tqdm import tqdm

from surespan.bulk.rows import OutputRow
from surespan.errors import InputError
from surespan.io.rows import RowError

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30
_BAD_ROWS_NAMED = 5
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class Progress:
    """A bar on a terminal. Elsewhere, as under cron, a line now and then."""

    def __init__(self, name: str, *, max_bad_rows: int | None, shown: bool) -> None:
        self.rows = self.bad_rows = 0
        self._name, self._max_bad_rows, self._shown = name, max_bad_rows, shown
        self._problems: list[str] = []
        self._logged = time.monotonic()

    def __enter__(self) -> Self:
        hidden = None if self._shown else True  # None: only on a terminal.
        self._bar = tqdm(total=1, bar_format="{desc} [{elapsed}]", leave=False, disable=hidden)
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def add(self, results: list[OutputRow], share: float | None) -> None:
        self.rows += len(results)
        for result in results:
            if isinstance(result.answer, RowError):
                self._add_bad_row(result.row.place, result.answer)
        status = f"{self.rows} rows, {self.bad_rows} bad"
        if not self._bar.disable:
            if share is not None:
                self._bar.bar_format = _BAR
                self._bar.update(share - self._bar.n)
            self._bar.set_description_str(status)
        elif self._shown and time.monotonic() - self._logged >= _SECONDS_BETWEEN_LINES:
            logger.info("%s%s.", status, "" if share is None else f", {share:.0%} of the input")
            self._logged = time.monotonic()

    def check_any_good(self) -> None:
        if 0 < self.rows == self.bad_rows:
            raise InputError(f"no row of {self._name} can be used. {self._problems[0]}")

    def report(self, out: str) -> None:
        for problem in self._problems:
            logger.warning("%s", problem)
        if self.bad_rows:
            logger.warning(
                'Wrote %d rows to %s, %d of them with an "error" in place of entities.',
                self.rows,
                out,
                self.bad_rows,
            )
        elif not self.rows:
            logger.warning("%s has no rows, so neither has %s.", self._name, out)
        else:
            logger.info("Wrote %d rows to %s.", self.rows, out)

    def _add_bad_row(self, place: str, problem: RowError) -> None:
        self.bad_rows += 1
        described = f"{self._name}, {place}: {problem.message}"
        if len(self._problems) < _BAD_ROWS_NAMED:
            self._problems.append(described)
        if self._max_bad_rows is not None and self.bad_rows > self._max_bad_rows:
            raise InputError(
                f"{described} That is bad row {self.bad_rows}, and --max-bad-rows is "
                f"{self._max_bad_rows}."
            )
