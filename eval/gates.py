"""Judging a candidate on held-out data, alone and against the model that it would replace."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field

from surespan.artifacts.history import Check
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
SCORE_HEADS = (*_SHOWN, "gold")

# The limits where a recipe sets none. The ECE may rise by this much,
_ECE_RISE = 0.01
# or by this much for a model with a clearly better F1.
_ECE_RISE_IF_BETTER = 0.03
# The held-out data must rule out a drop or a rise of this size.
_HARM = 0.06


def _is_a_fraction(value: float) -> float:
    if not -1 <= value <= 1:
        raise ValueError("a gate is a fraction, so write 0.85 for 85 points")
    return value


# A negative change asks for a gain.
Change = Annotated[float, AfterValidator(_is_a_fraction)]
Level = Annotated[float, Field(ge=0), AfterValidator(_is_a_fraction)]


class Gates(Record):
    """The `gates` section of a retraining recipe; the manual describes each key."""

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
    has_precision_goal: bool = False

    @classmethod
    def of(cls, model: Extractor, outcomes: Outcomes) -> Self:
        has_goal = model.manifest.calibration.threshold is not None
        return cls(outcomes, model.thresholds(), has_goal)

    @property
    def served(self) -> Outcomes:
        """Return the outcomes as clients get them, at the thresholds."""
        return self.outcomes.at(self.thresholds)

    def within(self, labels: Collection[str]) -> Self:
        """Keep only the predicted and gold entities that have one of `labels`."""
        predicted = np.isin(self.outcomes.label, list(labels))
        gold = np.isin(self.outcomes.gold_label, list(labels))
        return replace(self, outcomes=self.outcomes.take(predicted, gold))


def shared_labels(
    new: Collection[str], current: Collection[str], held_out: Corpus, gates: Gates, *, tag: str
) -> list[str]:
    """Return the labels on which two models can be compared.

    Args:
        new: The candidate's labels.
        current: Those of the model that it would replace.
        held_out: The corpus that judges.
        gates: For `retired_labels`.
        tag: The current model's, for messages.

    Raises:
        InputError: No shared label is in the corpus, or one would be lost that is not retired.
    """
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
            "would stop getting them. Correct the data, or list them in gates.retired_labels."
        )
    return shared


def absolute_checks(gates: Gates, candidate: ModelOutcomes) -> dict[str, Check]:
    """Hold a candidate to the limits that need no other model. A figure that it lacks fails."""
    scores = candidate.outcomes.scores()
    served = candidate.served.scores()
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
    """Compare two models on their shared labels.

    Args:
        gates: The limits.
        candidate: Its outcomes on the held-out data.
        current: The same for the model that it would replace.
        document: The number of each example's document, of shape (examples,).
    """
    new, old = candidate.outcomes, current.outcomes
    drop = paired_difference(old, new, "f1", document)
    rise = paired_difference(new, old, "ece", document)
    f1_limit = gates.max_f1_drop or 0
    ece_limit = _ece_limit(gates, drop, rise)
    checks = {"f1_drop": _within_limit(drop, f1_limit, confident=gates.confident)}
    # A current model that finds nothing has no ECE to be worse than.
    if old.scores().ece is not None:
        checks["ece_rise"] = _within_limit(rise, ece_limit, confident=gates.confident)

    entities_needed = []
    if drop and gates.max_f1_drop is None:
        entities_needed.append(drop.entities_needed(limit=f1_limit, harm=_HARM))
    if rise and gates.max_ece_rise is None:
        entities_needed.append(rise.entities_needed(limit=ece_limit, harm=_HARM))
        # On few entities noise adds some points to a good model's ECE and little to a bad one's,
        # which hides a rise. It adds far less to the gap, so a wider gap asks for more data.
        if widening := paired_difference(new, old, "gap", document):
            entities_needed.append(widening.entities_needed(limit=_HARM - _ECE_RISE, harm=_HARM))
    if entities_needed:
        checks[EVIDENCE] = evidence_check(len(new.gold_label), max(entities_needed))

    # Not where only one has a goal: that trade of recall for precision is the recipe's wish.
    if candidate.has_precision_goal and current.has_precision_goal:
        served = paired_difference(current.served, candidate.served, "f1", document)
        checks["served_f1_drop"] = _within_limit(served, f1_limit, confident=gates.confident)
    if gates.max_label_f1_drop is not None:
        for label in np.unique(new.gold_label).tolist():
            lost = old.of_label(label).difference(new.of_label(label), "f1")
            checks[f"f1_drop of {label}"] = Check.of(lost, "at_most", gates.max_label_f1_drop)
    return checks


def _within_limit(difference: Difference | None, limit: float, *, confident: bool) -> Check:
    """Check a difference, and if `confident` also the upper end of its interval."""
    if difference is None:
        return Check.of(None, "at_most", limit)
    check = Check.of(difference.value, "at_most", limit)
    interval = difference.interval
    passed = check.passed
    if confident and passed:
        passed = interval is not None and Check.of(interval[1], "at_most", limit).passed
    return check.model_copy(update={"interval": interval, "passed": passed})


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
        """Return a copy whose `failures` also have a sentence for each gate that failed."""
        failed = []
        for name, check in self.gates.items():
            if not check.passed:
                failed.append(f"{check.failure(name)}.")
        if EVIDENCE in self.gates and not self.gates[EVIDENCE].passed:
            failed.append(
                "The held-out data is too small to rule out a much worse model. Label more of it, "
                "or set gates.max_f1_drop and gates.max_ece_rise to judge by the figures alone."
            )
        return self.model_copy(update={"failures": [*self.failures, *failed]})

    def heading(self) -> str:
        """Return the verdict as a title for the report and the model card."""
        if not self.failures:
            return "Gates passed"
        if all(check.passed for check in self.gates.values()):
            return "Gates failed in calibration, export or parity"
        return "Gates failed"

    def figure_rows(self) -> list[list[str]]:
        """Return a table of each model's scores, with its header."""
        named = {"candidate": self.candidate}
        if self.current and self.shared:
            if set(self.shared["labels"]) != set(self.candidate["labels"]):
                named["candidate, shared labels"] = {**self.candidate, **self.shared}
            named[self.current["tag"]] = self.current
        rows = [["model", "graph", *SCORE_HEADS]]
        for name, scores in named.items():
            rows.append([name, scores["graph"], *score_cells(scores)])
        return rows

    def gate_rows(self) -> list[list[str]]:
        """Return a table of the gates, with its header."""
        rows = [["gate", "value (95% interval)", "limit", "result"]]
        for name, check in self.gates.items():
            rows.append([name, *check.cells()])
        return rows


def score_cells(scores: dict[str, Any]) -> list[str]:
    """Format one model's scores as the cells under `SCORE_HEADS`."""
    cells = [points(scores[metric]) for metric in _SHOWN]
    cells.append(str(scores["gold"]))
    return cells


def apply_gates(
    evaluation: Evaluation,
    new: Extractor,
    current: tuple[str, Extractor] | None,
    gates: Gates,
    *,
    progress: bool,
) -> GateResults:
    """Judge a candidate alone, and against the current model if there is one.

    Args:
        evaluation: Of the candidate, on the held-out data.
        new: The candidate.
        current: The tag of the model that it would replace, and that model.
        gates: The limits.
        progress: Whether to show a bar while the current model runs.

    Returns:
        Results whose `failures` are still empty; `with_failed_gates` fills them.
    """
    held_out = evaluation.corpus
    ours = ModelOutcomes.of(new, evaluation.outcomes)
    checks = absolute_checks(gates, ours)
    shared = None
    against = None
    if current:
        tag, old = current
        labels = shared_labels(new.labels, old.labels, held_out, gates, tag=tag)
        outcomes = outcomes_of(old, old.score(held_out.texts, progress=progress), held_out)
        ours = ours.within(labels)
        theirs = ModelOutcomes.of(old, outcomes).within(labels)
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
