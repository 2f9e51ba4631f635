"""What a retraining did and found, as data and as the rows of its tables."""

from typing import Any, Literal, Self

from surespan.artifacts.manifest import Check, Parity
from surespan.formatting import points
from surespan.pipelines.retrain.workspace import Stage
from surespan.records import Record

Outcome = Literal["promoted", "unchanged", "withdrawn", "refused"]

_SHOWN = ("f1", "precision", "recall", "ece", "brier")


class Comparison(Record):
    """`current` and `shared`, which is the candidate again, are on the labels that both have."""

    candidate: dict[str, Any]
    current: dict[str, Any] | None
    shared: dict[str, Any] | None
    gates: dict[str, Check]
    failures: list[str]

    def with_failed_gates(self) -> Self:
        failed = [
            f"{name} is {'not measurable' if check.value is None else check.value_text()} and must "
            f"be {check.limit_text()}."
            for name, check in self.gates.items()
            if not check.passed
        ]
        return self.model_copy(update={"failures": [*self.failures, *failed]})

    def figure_rows(self) -> list[list[str]]:
        named = {"candidate": self.candidate}
        if self.current and self.shared:
            if set(self.shared["labels"]) != set(self.candidate["labels"]):
                named["candidate, shared labels"] = {**self.candidate, **self.shared}
            named[self.current["tag"]] = self.current
        rows = [[name, side["graph"], *score_cells(side)] for name, side in named.items()]
        return [["model", "graph", *SCORE_HEADS], *rows]

    def gate_rows(self) -> list[list[str]]:
        rows = [[name, *check.cells()] for name, check in self.gates.items()]
        return [["gate", "value (95% interval)", "limit", "result"], *rows]


SCORE_HEADS = (*_SHOWN, "gold")


def score_cells(scores: dict[str, Any]) -> list[str]:
    return [*(points(scores[metric]) for metric in _SHOWN), str(scores["gold"])]


class Summary(Comparison):
    """`summary.json`; docs/pipelines.md describes each field."""

    outcome: Outcome
    latest: str | None
    finished: str
    stages: dict[str, Stage]
    data: dict[str, Any]
    best_trial: dict[str, Any] | None
    parity: dict[str, Parity]

    def verdict(self) -> str:
        latest = f"`latest` is still {self.latest}" if self.latest else "the store has no version"
        return {
            "promoted": f"Promoted as {self.latest}.",
            "unchanged": f"Nothing to do: this model is `latest` already, as {self.latest}.",
            "withdrawn": f"This model was promoted before and then taken back, so {latest}.",
            "refused": f"the candidate is refused, and {latest}: {' '.join(self.failures)}",
        }[self.outcome]
