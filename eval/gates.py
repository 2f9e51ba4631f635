"""Judging a candidate on held-out data, alone and against the model that it would replace."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field

from surespan.artifacts.manifest import Check
from surespan.config import as_list
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.differences import EVIDENCE, Difference, evidence_check, paired_difference
from surespan.eval.evaluate import Evaluation, outcomes_of
from surespan.eval.metrics import Outcomes
from surespan.extractor import Extractor
from surespan.formatting import points
from surespan.records import Record

_SHOWN = ("f1", "precision", "recall", "ece", "brier")
# Where a recipe sets no limit: the ECE's rise, its most for a model with a clearly better F1, and
# the drop or rise that the held-out data must rule out.
_ECE_RISE, _ECE_RISE_IF_BETTER, _HARM = 0.01, 0.03, 0.06


def _is_a_fraction(value: float) -> float:
    if not -1 <= value <= 1:
        raise ValueError("a gate is a fraction, so write 0.85 for 85 points")
    return value


# A negative change asks for a gain.
Change = Annotated[float, AfterValidator(_is_a_fraction)]
Level = Annotated[float, Field(ge=0), AfterValidator(_is_a_fraction)]


class Gates(Record):
    """The `gates` section of a retraining recipe; docs/pipelines.md describes each key."""

    # These two have no default: they are all that judges a first model.
    min_f1: Level
    max_ece: Level
    min_precision: Level | None = None
    min_recall: Level | None = None
    # With None, these two follow the evidence.
    max_f1_drop: Change | None = None
    max_ece_rise: Change | None = None
    max_label_f1_drop: Change | None = None
    confident: bool = False
    retired_labels: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()


@dataclass(frozen=True)
class ModelOutcomes:
    """One model's outcomes with no threshold, and the thresholds that it is served with."""

    outcomes: Outcomes
    thresholds: Mapping[str, float]

    @property
    def served(self) -> Outcomes:
        return self.outcomes.at(self.thresholds)

    def within(self, labels: Collection[str]) -> "ModelOutcomes":
        every = self.outcomes
        masks = (np.isin(names, list(labels)) for names in (every.label, every.gold_label))
        return ModelOutcomes(every.take(*masks), self.thresholds)


def shared_labels(
    new: Collection[str], current: Collection[str], held_out: Corpus, gates: Gates, *, tag: str
) -> list[str]:
    """The labels on which two models can be compared."""
    shared = sorted(set(new) & set(current))
    if not set(shared) & set(held_out.labels):
        raise InputError(
            f"{tag} has the labels {sorted(current)} and {held_out.name} has "
            f"{sorted(held_out.labels)}, so the models cannot be compared. Give a model for "
            "another task its own `store`."
        )
    if lost := sorted(set(current) - set(new) - set(gates.retired_labels)):
        raise InputError(
            f"{tag} finds {', '.join(map(repr, lost))}, which the train data lacks, so its clients "
            "would stop getting them. Mend the data, or list them in gates.retired_labels."
        )
    return shared


def absolute_checks(gates: Gates, candidate: ModelOutcomes) -> dict[str, Check]:
    """A figure that cannot be measured fails."""
    scores, served = candidate.outcomes.scores(), candidate.served.scores()
    checks = {
        "f1": Check.of(scores.f1, "at_least", gates.min_f1),
        "ece": Check.of(scores.ece, "at_most", gates.max_ece),
    }
    if gates.min_precision is not None:
        checks["precision"] = Check.of(served.precision, "at_least", gates.min_precision)
    if gates.min_recall is not None:
        checks["recall"] = Check.of(served.recall, "at_least", gates.min_recall)
    return checks


def relative_checks(
    gates: Gates, candidate: ModelOutcomes, current: ModelOutcomes, document: NDArray[np.intp]
) -> dict[str, Check]:
    """Compare two models on their shared labels. `document` numbers each example's document."""

    def excess(difference: Difference | None, limit: float) -> Check:
        if difference is None:
            return Check.of(None, "at_most", limit)
        check, interval = Check.of(difference.value, "at_most", limit), difference.interval
        worst = Check.of(interval[1] if interval else None, "at_most", limit)
        passed = check.passed and (worst.passed or not gates.confident)
        return check.model_copy(update={"interval": interval, "passed": passed})

    new, old = candidate.outcomes, current.outcomes
    drop = paired_difference(old, new, "f1", document)
    rise = paired_difference(new, old, "ece", document)
    f1_limit, ece_limit = gates.max_f1_drop or 0, _ece_limit(gates, drop, rise)
    checks = {"f1_drop": excess(drop, f1_limit)}
    # A current model that finds nothing has no ECE to be worse than.
    if old.scores().ece is not None:
        checks["ece_rise"] = excess(rise, ece_limit)
    needed = []
    if drop and gates.max_f1_drop is None:
        needed.append(drop.entities_needed(limit=f1_limit, harm=_HARM))
    if rise and gates.max_ece_rise is None:
        needed.append(rise.entities_needed(limit=ece_limit, harm=_HARM))
        # On few entities noise adds some points to a good model's ECE and little to a bad one's,
        # which hides a rise. It adds far less to the gap, so a wider gap asks for more data.
        if widening := paired_difference(new, old, "gap", document):
            needed.append(widening.entities_needed(limit=_HARM - _ECE_RISE, harm=_HARM))
    if needed:
        checks[EVIDENCE] = evidence_check(len(new.gold_label), max(needed))
    # Not where only one has thresholds: that trade of recall for precision is the recipe's wish.
    if candidate.thresholds and current.thresholds:
        served = paired_difference(current.served, candidate.served, "f1", document)
        checks["served_f1_drop"] = excess(served, f1_limit)
    if gates.max_label_f1_drop is not None:
        for label in map(str, np.unique(new.gold_label)):
            lost = old.of_label(label).difference(new.of_label(label), "f1")
            checks[f"f1_drop of {label}"] = Check.of(lost, "at_most", gates.max_label_f1_drop)
    return checks


def _ece_limit(gates: Gates, drop: Difference | None, rise: Difference | None) -> float:
    """Return the recipe's limit, or else one that lets a clearly better model off for noise."""
    if gates.max_ece_rise is not None:
        return gates.max_ece_rise
    if drop and rise and drop.value + drop.margin < 0 and not gates.confident:
        return min(_ECE_RISE + rise.margin, _ECE_RISE_IF_BETTER)
    return _ECE_RISE


class GateResults(Record):
    """The gates' verdict. `current` and `shared` (the candidate) are on the labels of both."""

    candidate: dict[str, Any]
    current: dict[str, Any] | None
    shared: dict[str, Any] | None
    gates: dict[str, Check]
    failures: list[str]

    def with_failed_gates(self) -> Self:
        failed = [f"{c.failure(name)}." for name, c in self.gates.items() if not c.passed]
        if EVIDENCE in self.gates and not self.gates[EVIDENCE].passed:
            failed.append(
                "The held-out data is too small to rule out a much worse model. Label more of it, "
                "or set gates.max_f1_drop and gates.max_ece_rise to judge by the figures alone."
            )
        return self.model_copy(update={"failures": [*self.failures, *failed]})

    def heading(self) -> str:
        if not self.failures:
            return "Gates passed"
        if all(check.passed for check in self.gates.values()):
            return "Gates failed in calibration, export or parity"
        return "Gates failed"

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


def apply_gates(
    evaluation: Evaluation,
    new: Extractor,
    current: tuple[str, Extractor] | None,
    gates: Gates,
    *,
    progress: bool,
) -> GateResults:
    """Apply the gates to `evaluation`, which is of `new`. `current` is a tag and its model."""
    held_out, ours = evaluation.corpus, ModelOutcomes(evaluation.outcomes, new.thresholds())
    checks, shared, against = absolute_checks(gates, ours), None, None
    if current:
        tag, old = current
        labels = shared_labels(new.labels, old.labels, held_out, gates, tag=tag)
        outcomes = outcomes_of(old, old.score(held_out.texts, progress=progress), held_out)
        ours, theirs = ours.within(labels), ModelOutcomes(outcomes, old.thresholds()).within(labels)
        checks |= relative_checks(gates, ours, theirs, held_out.document_numbers())
        shared = {"labels": labels, **asdict(ours.outcomes.scores())}
        against = {"tag": tag, **_graph(old), **asdict(theirs.outcomes.scores())}
    candidate = {**evaluation.as_dict(), **_graph(new)}
    if candidate["masking"]:
        # They quote the data, and these results are stored with the model.
        del candidate["masking"]["leaks"]
    return GateResults(
        candidate=candidate, current=against, shared=shared, gates=checks, failures=[]
    )


def _graph(extractor: Extractor) -> dict[str, Any]:
    backend = extractor.backend
    return {"model": extractor.model_id, "graph": backend.precision, "provider": backend.provider}
