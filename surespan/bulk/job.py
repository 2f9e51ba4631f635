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
        """Return the input, with the text that the model is to read in each row."""

    def output(self, row: InputRow, answer: Answer) -> OutputRow:
        """Make the row to write, from what the model found in it or why it is bad."""

    def close(self) -> None:
        """Finish after the last row, before the output is put in place."""


@dataclass(kw_only=True)
class BulkJob:
    """Gives a task the answers for the input `name`. It goes on after a bad row, to a limit."""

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
        """Yield each chunk's rows, ready to write.

        Args:
            answered: Each chunk, with an answer for each of its texts.
            progress: Whether to show a bar on a terminal, and elsewhere log a line now and then.

        Raises:
            InputError: There are too many bad rows, or no good one.
        """
        last_logged = time.monotonic()
        # With None, tqdm shows the bar only on a terminal.
        hidden = None if progress else True
        with tqdm(total=1, bar_format="{desc} [{elapsed}]", leave=False, disable=hidden) as bar:
            for chunk, answers in answered:
                unused_answers = iter(answers)
                output_rows = [self._output_row(row, unused_answers) for row in chunk.rows]
                status = f"{counted(self.rows, 'row')}, {self.bad_rows} bad"
                if not bar.disable:
                    if chunk.share is not None:
                        bar.bar_format = _BAR
                        bar.n = chunk.share
                    bar.set_description_str(status)
                elif progress and time.monotonic() - last_logged >= _SECONDS_BETWEEN_LINES:
                    if chunk.share is not None:
                        status += f", {chunk.share:.0%} of the input"
                    logger.info("%s.", status)
                    last_logged = time.monotonic()
                yield output_rows
        if self.rows and self.bad_rows == self.rows:
            raise InputError(f"no row of {self.name} can be used. {self._errors[0]}")
        if not self.rows and self.protected:
            raise InputError(
                f"{self.name} is empty, and would replace {self.protected}. Check the input, or "
                "give --overwrite."
            )

    def report(self, out: str, *, is_text: bool) -> None:
        """Log the first bad rows, and what was written to `out`: rows, or one masked text."""
        rows = counted(self.rows, "row")
        for error in self._errors:
            logger.warning("%s", error)
        if is_text and self.bad_rows:
            left_out = counted(self.bad_rows, "bad row")
            logger.info("Wrote the masked text to %s, without %s.", out, left_out)
        elif is_text:
            logger.info("Wrote the masked text to %s.", out)
        elif self.bad_rows:
            wrote = 'Wrote %s to %s, %d of them with an "error" in place of %s.'
            logger.warning(wrote, rows, out, self.bad_rows, self.task.layout.list_name)
        elif not self.rows:
            logger.warning("%s has no rows, so neither has %s.", self.name, out)
        else:
            logger.info("Wrote %s to %s.", rows, out)

    def drift(self) -> Drift | None:
        """Compare the rows with the calibration data, if the model has a profile of that."""
        profiles = self.extractor.manifest.profiles
        if not profiles:
            return None
        return compare(self._profiler.profile(), profiles)

    def _output_row(self, row: InputRow, answers: Iterator[Answer]) -> OutputRow:
        self.rows += 1
        # A row that has no text was never given to the model, and takes none of the answers.
        answer = next(answers) if isinstance(row.text, str) else row.text
        try:
            output_row = self.task.output(row, answer)
        except SlowPatternError as error:
            output_row = self.task.output(row, RowError("model_failed", str(error)))
        if isinstance(output_row.answer, RowError):
            self._count_bad_row(row, output_row.answer)
        elif isinstance(answer, list):
            entities = [entity for entity in answer if not entity.near_miss]
            self._profiler.add(str(row.text), entities)
        return output_row

    def _count_bad_row(self, row: InputRow, problem: RowError) -> None:
        self.bad_rows += 1
        error = f"{self.name}, {row.place}: {problem.message}"
        is_file = row.file is not None and problem.code == "unreadable"
        most_named = _FILES_NAMED if is_file else _BAD_ROWS_NAMED
        if len(self._errors) < most_named:
            self._errors.append(error)
        if self.max_bad_rows is not None and self.bad_rows > self.max_bad_rows:
            limit = f"--max-bad-rows is {self.max_bad_rows}"
            raise InputError(f"{error} That is bad row {self.bad_rows}, and {limit}.")
