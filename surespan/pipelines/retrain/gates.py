"""The recipe's limits, applied to outcomes on the held-out data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.manifest import Check
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.metrics import Outcomes
from surespan.eval.sampling import paired_interval
from surespan.pipelines.retrain.recipe import Gates

# Two figures that are equal on paper can differ in their last bits.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Side:
    """One model's outcomes with no threshold, and the thresholds that it is served with."""

    outcomes: Outcomes
    thresholds: Mapping[str, float]

    @property
    def served(self) -> Outcomes:
        return self.outcomes.at(self.thresholds)

    def within(self, labels: Collection[str]) -> "Side":
        every = self.outcomes
        masks = (np.isin(names, list(labels)) for names in (every.label, every.gold_label))
        return Side(every.take(*masks), self.thresholds)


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


def absolute_checks(gates: Gates, candidate: Side) -> dict[str, Check]:
    """A figure that cannot be measured fails."""
    scores, served = candidate.outcomes.scores(), candidate.served.scores()
    checks = {"f1": _at_least(scores.f1, gates.min_f1), "ece": _at_most(scores.ece, gates.max_ece)}
    if gates.min_precision is not None:
        checks["precision"] = _at_least(served.precision, gates.min_precision)
    if gates.min_recall is not None:
        checks["recall"] = _at_least(served.recall, gates.min_recall)
    return checks


def relative_checks(
    gates: Gates, candidate: Side, current: Side, document: NDArray[np.intp]
) -> dict[str, Check]:
    """Both sides are of the shared labels. `document` numbers each example's."""

    def excess(metric: str, first: Outcomes, second: Outcomes, limit: float) -> Check:
        check = _at_most(first.difference(second, metric), limit)
        interval = paired_interval(first, second, metric, document)
        shown = not gates.confident or _at_most(interval[1] if interval else None, limit).passed
        return check.model_copy(update={"interval": interval, "passed": check.passed and shown})

    new, old = candidate.outcomes, current.outcomes
    checks = {"f1_drop": excess("f1", old, new, gates.max_f1_drop)}
    # A current model that finds nothing has no ECE to be worse than.
    if old.scores().ece is not None:
        checks["ece_rise"] = excess("ece", new, old, gates.max_ece_rise)
    # Not where only one has thresholds: that trade of recall for precision is the recipe's wish.
    if candidate.thresholds and current.thresholds:
        checks["served_f1_drop"] = excess("f1", current.served, candidate.served, gates.max_f1_drop)
    if gates.max_label_f1_drop is not None:
        for label in map(str, np.unique(new.gold_label)):
            drop = old.of_label(label).difference(new.of_label(label), "f1")
            checks[f"f1_drop of {label}"] = _at_most(drop, gates.max_label_f1_drop)
    return checks


def _at_least(value: float | None, limit: float) -> Check:
    passed = value is not None and value >= limit - _ROUNDING
    return Check(value=value, bound="at_least", limit=limit, unit="fraction", passed=passed)


def _at_most(value: float | None, limit: float) -> Check:
    passed = value is not None and value <= limit + _ROUNDING
    return Check(value=value, bound="at_most", limit=limit, unit="fraction", passed=passed)
