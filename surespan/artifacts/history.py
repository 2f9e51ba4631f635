"""What a manifest records of how a model was trained, and of the gates that it passed."""

import math
from typing import Any, Literal, Self

from pydantic import Field

from surespan.records import Fingerprint, Record

Bound = Literal["at_least", "at_most"]
Unit = Literal["fraction", "logit", "count"]


class Check(Record):
    """One line of a gate. The value is None where the data gives nothing to measure."""

    value: float | None
    bound: Bound
    limit: float
    # A fraction is shown to people as points out of 100.
    unit: Unit
    passed: bool
    # The 95% interval of a difference between two models.
    interval: tuple[float, float] | None = None

    @classmethod
    def of(cls, value: float | None, bound: Bound, limit: float, unit: Unit = "fraction") -> Self:
        """Hold a value to its limit. One that is missing, NaN or infinite fails."""
        if value is None or not math.isfinite(value):
            return cls(value=None, bound=bound, limit=limit, unit=unit, passed=False)
        margin = value - limit if bound == "at_least" else limit - value
        # Two figures that are equal on paper can differ in their last bits.
        return cls(value=value, bound=bound, limit=limit, unit=unit, passed=margin >= -1e-12)

    def cells(self) -> list[str]:
        """Return the value, the limit and the verdict, for a table."""
        if self.value is None:
            return ["-", self._limit_text(), "no evidence" if self.passed else "FAILED"]
        value = self._text(self.value)
        if self.interval:
            low, high = self.interval
            value += f" ({self._text(low)} to {self._text(high)})"
        return [value, self._limit_text(), "ok" if self.passed else "FAILED"]

    def failure(self, name: str) -> str:
        """Say how the check of this name missed its limit."""
        value, limit, _ = self.cells()
        if self.value is None:
            value = "not measurable"
        return f"{name} is {value} and must be {limit}"

    def _limit_text(self) -> str:
        sign = ">=" if self.bound == "at_least" else "<="
        return f"{sign} {self._text(self.limit)}"

    def _text(self, number: float) -> str:
        if self.unit == "count":
            return f"{number:,.0f}"
        if self.unit == "fraction":
            return f"{100 * number:.4g}"
        return f"{number:.4g}"


class Parity(Record):
    """How one graph compared with PyTorch, and on what."""

    passed: bool
    provider: str
    entities: int
    thin_evidence: bool
    data: Fingerprint
    checks: dict[str, Check]
    # The largest change in the reference logits, which later loads are held to.
    reference_gap: float | None = None

    def failures(self) -> str:
        """Say in one line which checks failed, and by how much."""
        failed = [check.failure(name) for name, check in self.checks.items() if not check.passed]
        return "; ".join(failed)


class Epoch(Record):
    epoch: int
    dev_f1: float
    # Before any calibration.
    dev_ece: float | None = None


class Training(Record):
    config: dict[str, Any]
    epochs: list[Epoch]
    best_epoch: int
    inexpressible_entities: int
    # The starting model's labels that it taught, where the corpora were silent on them.
    taught_labels: list[str] = Field(default_factory=list)
    # With those: the F1 of its dev entities of them against that model's, and each new label's.
    agreement: float | None = None
    new_label_f1: dict[str, float | None] = Field(default_factory=dict)

    @property
    def best(self) -> Epoch:
        return self.epochs[self.best_epoch - 1]
