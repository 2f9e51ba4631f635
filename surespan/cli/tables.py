"""Results as text for people. Figures are points out of 100."""

from collections.abc import Mapping

from surespan.artifacts.history import Parity
from surespan.calibration.routing import Curve
from surespan.eval.masking import MaskingScores
from surespan.export.limits import lacks_only_data
from surespan.formatting import counted, points, table


def parity_tables(results: Mapping[str, Parity]) -> str:
    return "\n\n".join(_parity_table(precision, result) for precision, result in results.items())


def _parity_table(precision: str, result: Parity) -> str:
    rows = [["check", "value", "limit", ""]]
    for name, check in result.checks.items():
        rows.append([name, *check.cells()])
    if lacks_only_data(result):
        verdict = "NOT SHOWN to pass, for lack of data,"
    elif result.passed:
        verdict = "passed"
    else:
        verdict = "FAILED"
    entities = counted(result.entities, "entity", "entities")
    heading = f"{precision} {verdict} on {result.provider}, over {entities}"
    if not result.entities:
        heading += " (so there is no evidence that it finds the same ones)"
    elif result.thin_evidence:
        heading += " (fewer than 1,000, so the evidence is thin)"
    return f"{heading}\n{table(rows)}"


def thresholds_text(by_label: Mapping[str, float]) -> str:
    values = set(by_label.values())
    if len(values) == 1:
        return f"threshold {values.pop()}"
    return "thresholds " + ", ".join(f"{label} {value}" for label, value in by_label.items())


def masking_text(scores: MaskingScores) -> str:
    return (
        f"At masking threshold {scores.threshold:g}, `redact` hides {points(scores.masked_share)}% "
        f"of the {scores.mentions} mentions of {', '.join(scores.labels)} ({len(scores.leaks)} "
        f"leak), and {points(scores.over_masking)}% of other words."
    )


def curve_table(curve: Curve, measure: str) -> str:
    rows = [[*(f"to {name} %" for name in curve.stages[1:]), measure, "speed", ""]]
    for point in curve.points:
        mark = "chosen" if point == curve.chosen else ""
        rows.append([*map(points, point.shares[1:]), points(point.f1), f"{point.speed:.1f}", mark])
    return (
        f"{table(rows)}\nSpeed is an estimate, with the whole model alone as 1. "
        "--max-f1-loss picks another point, and --effort either end."
    )
