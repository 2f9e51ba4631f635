"""The three files that a study writes: its results, its tables and its plot."""

from collections.abc import Sequence
from pathlib import Path

from surespan.eval.study.render import plot, tables
from surespan.eval.study.results import StudyResults
from surespan.io.files import write_text
from surespan.io.outputs import OutputKind, check_output, marked

RESULTS = "results.json"
TABLES = "tables.md"
PLOT = "plot.svg"
_KINDS = {
    RESULTS: marked("a study's results", rb'^\{\s*"format_version": \d+,\s*"baseline"'),
    TABLES: marked("a study's tables", rb"^Points out of 100: the mean and standard deviation"),
    PLOT: OutputKind("a study's plot", lambda path: b"ticks: seeds; bars:" in path.read_bytes()),
}


def check_outputs(folder: Path, names: Sequence[str], *, overwrite: bool) -> None:
    """Refuse to replace any of these files that no study wrote, unless `overwrite` is set."""
    for name in names:
        check_output(folder / name, _KINDS[name], overwrite=overwrite)


def write_summary(
    results: StudyResults, folder: Path, *, sources: Sequence[Path] = (), overwrite: bool = False
) -> None:
    """Write a study's tables and its plot.

    Args:
        results: From `compare`, or from a stored `results.json`.
        folder: Where to write.
        sources: The files that name the slices. What is written is no more open than they are.
        overwrite: Replace files of those names that no study wrote.
    """
    check_outputs(folder, [TABLES, PLOT], overwrite=overwrite)
    write_text(folder / TABLES, tables(results), sources=sources)
    write_text(folder / PLOT, plot(results), sources=sources)
