"""One run of `predict` or `redact`: answering its rows, counting them, and showing the count."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from tqdm import tqdm

from surespan.bulk.rows import Answer, BulkInput, Chunk, InputRow, Layout, OutputRow
from surespan.confidence.drift import Drift, compare
from surespan.confidence.profile import Profiler
from surespan.decoder import Query
from surespan.errors import InputError, SlowPatternError
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.io.rows import RowError

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 30
_BAD_ROWS_NAMED = 5
_FILES_NAMED = 100
_BAR = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"


class Task(Protocol):
    """What a job asks the model, and what it makes of the answers."""

    query: Query
    layout: Layout

    def prepared(self, source: BulkInput) -> BulkInput:
        """The input, with the text that the model is to read in each row."""

    def output(self, row: InputRow, answer: Answer) -> OutputRow: ...

    def close(self) -> None:
        """Called after the last row, before the output is put in place."""


@dataclass(kw_only=True)
class BulkJob:
    """Gives a task the answers for the input `name`. It passes over bad rows, up to a limit."""

    name: str
    extractor: Extractor
    task: Task
    max_bad_rows: int | None
    # An output that an input with no rows must not replace.
    protected: Path | None = None
    # The rows that an earlier run had answered.
    resumed: int = 0
    rows: int = 0
    bad_rows: int = 0
    _errors: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._profiler = Profiler(self.extractor.encoder.tokenizer)

    def run(
        self, answered: Iterable[tuple[Chunk, list[Answer]]], *, progress: bool
    ) -> Iterator[list[OutputRow]]:
        """Yield each chunk's rows. Progress is a bar on a terminal, and elsewhere a log line."""
        logged, hidden = time.monotonic(), None if progress else True
        with tqdm(total=1, bar_format="{desc} [{elapsed}]", leave=False, disable=hidden) as bar:
            for chunk, answers in answered:
                given = iter(answers)
                done = [self._output_row(row, given) for row in chunk.rows]
                status = f"{counted(self.rows, 'row')}, {self.bad_rows} bad"
                if not bar.disable:
                    if chunk.share is not None:
                        bar.bar_format, bar.n = _BAR, chunk.share
                    bar.set_description_str(status)
                elif progress and time.monotonic() - logged >= _SECONDS_BETWEEN_LINES:
                    share = "" if chunk.share is None else f", {chunk.share:.0%} of the input"
                    logger.info("%s%s.", status, share)
                    logged = time.monotonic()
                yield done
        if 0 < self.rows == self.bad_rows:
            raise InputError(f"no row of {self.name} can be used. {self._errors[0]}")
        if not self.rows and self.protected:
            raise InputError(
                f"{self.name} is empty, and would replace {self.protected}. Check the input, or "
                "give --overwrite."
            )

    def report(self, out: str, *, is_text: bool) -> None:
        rows = counted(self.rows, "row")
        for error in self._errors:
            logger.warning("%s", error)
        if is_text:
            left_out = f", without {counted(self.bad_rows, 'bad row')}" if self.bad_rows else ""
            logger.info("Wrote the masked text to %s%s.", out, left_out)
        elif self.bad_rows:
            wrote = 'Wrote %s to %s, %d of them with an "error" in place of %s.'
            logger.warning(wrote, rows, out, self.bad_rows, self.task.layout.added[0])
        elif not self.rows:
            logger.warning("%s has no rows, so neither has %s.", self.name, out)
        else:
            logger.info("Wrote %s to %s.", rows, out)

    def drift(self) -> Drift | None:
        """Compare the rows with the calibration data, if the model has a profile of that."""
        profiles = self.extractor.manifest.profiles
        return compare(self._profiler.profile(), profiles) if profiles else None

    def _output_row(self, row: InputRow, answers: Iterator[Answer]) -> OutputRow:
        """A row that has no text was never given to the model, and takes none of `answers`."""
        self.rows += 1
        answer = next(answers) if isinstance(row.text, str) else row.text
        try:
            done = self.task.output(row, answer)
        except SlowPatternError as error:
            done = self.task.output(row, RowError("model_failed", str(error)))
        if isinstance(done.answer, RowError):
            self._count_bad_row(row, done.answer)
        elif isinstance(answer, list):
            self._profiler.add(str(row.text), (own for own in answer if not own.near_miss))
        return done

    def _count_bad_row(self, row: InputRow, problem: RowError) -> None:
        self.bad_rows += 1
        error = f"{self.name}, {row.place}: {problem.message}"
        is_file = row.file is not None and problem.code == "unreadable"
        if len(self._errors) < (_FILES_NAMED if is_file else _BAD_ROWS_NAMED):
            self._errors.append(error)
        if self.max_bad_rows is not None and self.bad_rows > self.max_bad_rows:
            limit = f"--max-bad-rows is {self.max_bad_rows}"
            raise InputError(f"{error} That is bad row {self.bad_rows}, and {limit}.")
