"""What a graph may lose against PyTorch, and how much data it takes to show that."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.history import Bound, Check, Parity
from surespan.eval.differences import EVIDENCE, Metric, evidence_check, paired_difference
from surespan.eval.metrics import Outcomes


@dataclass(frozen=True)
class ParityLimits:
    """Limits as fractions. The confidence change is the largest for fp32, and else the mean."""

    agreement: float
    f1_loss: float
    ece_rise: float
    confidence_change: float


LIMITS = {
    "fp32": ParityLimits(0.999, 0.0005, 0.001, 0.001),
    "fp16": ParityLimits(0.995, 0.001, 0.002, 0.002),
    "int8": ParityLimits(0.98, 0.003, 0.005, 0.01),
}
# What the data must rule out, for fp16 as for int8: twice int8's limits.
_HARM: dict[Metric, float] = {"f1": 0.006, "ece": 0.01}
# A graph that changes nothing rules that out with this many entities.
FEWEST_TO_DECIDE = 500
# Rounding flips an entity by moving its probability, so the share that flips is of the order of
# the mean change in confidence. Where that is this small and none flips, few entities suffice.
_NEGLIGIBLE_CHANGE = 0.001
FEWEST_ENTITIES = 100


def entity_checks(
    expected: Outcomes,
    found: Outcomes,
    precision: str,
    *,
    agreement: float | None,
    confidence_change: float | None,
    document: NDArray[np.intp],
) -> dict[str, Check]:
    """Hold each figure to its limit, and ask for enough entities that none is within it by chance.

    Args:
        expected, found: PyTorch's outcomes, and the graph's.
        precision: The graph's. fp32 needs no evidence from entities, as it is held to its logits.
        agreement, confidence_change: The figures that need no gold entities.
        document: The number of each example's document.
    """
    limits = LIMITS[precision]
    checks = {
        "agreement": _check(agreement, limits.agreement, "at_least"),
        "f1_loss": _check(expected.difference(found, "f1"), limits.f1_loss),
        "ece_rise": _check(found.difference(expected, "ece"), limits.ece_rise),
        "confidence_change": _check(confidence_change, limits.confidence_change),
    }
    if precision == "fp32":
        return checks
    no_entity_flips = agreement in (1, None)
    confidence_holds = confidence_change is None or confidence_change <= _NEGLIGIBLE_CHANGE
    if no_entity_flips and confidence_holds:
        return checks | {EVIDENCE: evidence_check(len(expected.correct), FEWEST_ENTITIES)}

    needed = FEWEST_TO_DECIDE
    losses: list[tuple[str, Metric, Outcomes, Outcomes]] = [
        ("f1_loss", "f1", expected, found),
        ("ece_rise", "ece", found, expected),
    ]
    for name, metric, first, second in losses:
        if difference := paired_difference(first, second, metric, document):
            check = checks[name]
            checks[name] = check.model_copy(update={"interval": difference.interval})
            needed = max(needed, difference.entities_needed(limit=check.limit, harm=_HARM[metric]))
    entities = min(len(expected.correct), len(expected.gold_label))
    return checks | {EVIDENCE: evidence_check(entities, needed)}


def lacks_only_data(result: Parity) -> bool:
    """Tell whether a graph failed for too few entities, with no figure clearly over its limit."""
    evidence = result.checks.get(EVIDENCE)
    if evidence is None or evidence.passed:
        return False
    for name, check in result.checks.items():
        if check.passed or name == EVIDENCE:
            continue
        if check.interval is None or check.interval[0] > check.limit:
            return False
    return True


def why_it_failed(precision: str, result: Parity) -> str:
    """Say what a graph failed on and, if more data would decide, how much."""
    if not lacks_only_data(result):
        return f"the {precision} graph does not answer as PyTorch does: {result.failures()}"
    return (
        f"the data is too small to show that the {precision} graph is good enough: "
        f"{result.failures()}. Data with about {result.checks[EVIDENCE].limit:,.0f} labelled "
        "entities or more, in distinct texts, would decide"
    )


def holds_on_both(first: Parity, later: Parity) -> bool:
    """Tell whether a graph that passed `first` is within its limits over both results' data.

    Each result weighs as much as its entities, so a small sample hardly outweighs a large one.

    Args:
        first: The result of the gate at export.
        later: That of the same graph on other data.
    """
    for name, check in later.checks.items():
        if check.passed or name == EVIDENCE:
            continue
        earlier = first.checks.get(name)
        if check.unit != "fraction" or check.value is None:
            return False
        if earlier is None or earlier.value is None:
            return False
        mean = np.average([earlier.value, check.value], weights=[first.entities, later.entities])
        if not Check.of(float(mean), check.bound, check.limit).passed:
            return False
    return True


def _check(value: float | None, limit: float, bound: Bound = "at_most") -> Check:
    """Hold a figure to its limit, and pass it where the data gives nothing to measure."""
    check = Check.of(value, bound, limit)
    return check.model_copy(update={"passed": check.passed or value is None})
