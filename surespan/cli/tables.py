"""Results as text for people. Figures are points out of 100."""

from collections.abc import Mapping, Sequence

from surespan.artifacts.manifest import Parity
from surespan.formatting import printable


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, values, widths)]).rstrip()
        for name, *values in cells
    )


def parity_tables(results: Mapping[str, Parity]) -> str:
    return "\n\n".join(_parity_table(precision, result) for precision, result in results.items())


def _parity_table(precision: str, result: Parity) -> str:
    rows = [["check", "value", "limit", ""]]
    rows += [[name, *check.cells()] for name, check in result.checks.items()]
    verdict = "passed" if result.passed else "FAILED"
    heading = f"{precision} {verdict} on {result.provider}, over {result.entities} entities"
    thin = " (fewer than 1,000, so the evidence is thin)" if result.thin_evidence else ""
    return f"{heading}{thin}\n{table(rows)}"


def thresholds_text(by_label: Mapping[str, float]) -> str:
    if len(values := set(by_label.values())) == 1:
        return f"threshold {values.pop()}"
    return "thresholds " + ", ".join(f"{label} {value}" for label, value in by_label.items())
