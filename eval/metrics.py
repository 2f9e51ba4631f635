"""Metrics over predicted entities, as fractions. None means that there was nothing to measure."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.spans import Entity, Span

BINS = 10
METRICS = ("f1", "precision", "recall", "ece", "mce", "auprc", "brier")

# A mask, or indices, which may repeat.
Choice = NDArray[np.bool_] | NDArray[np.intp]


@dataclass(frozen=True)
class Scores:
    """Each of METRICS, and then the counts of entities behind them."""

    f1: float | None
    precision: float | None
    recall: float | None
    ece: float | None
    mce: float | None
    auprc: float | None
    brier: float | None
    gold: int
    predicted: int
    correct: int


@dataclass(frozen=True)
class Outcomes:
    """Arrays with one entry for each predicted entity, then two with one for each gold span."""

    example: NDArray[np.intp]
    label: NDArray[np.str_]
    confidence: NDArray[np.float64]
    correct: NDArray[np.bool_]
    gold_example: NDArray[np.intp]
    gold_label: NDArray[np.str_]

    def take(self, predicted: Choice, gold: Choice | None = None) -> Self:
        """Select some of the predictions, and some of the gold spans or all of them."""
        spans = slice(None) if gold is None else gold
        return replace(
            self,
            example=self.example[predicted],
            label=self.label[predicted],
            confidence=self.confidence[predicted],
            correct=self.correct[predicted],
            gold_example=self.gold_example[spans],
            gold_label=self.gold_label[spans],
        )

    def of_examples(self, chosen: NDArray[np.bool_]) -> Self:
        return self.take(chosen[self.example], chosen[self.gold_example])

    def of_label(self, label: str) -> Self:
        return self.take(self.label == label, self.gold_label == label)

    def at(self, thresholds: Mapping[str, float]) -> Self:
        """Drop the predictions that are below their label's threshold."""
        lowest = np.array([thresholds.get(label, 0.0) for label in self.label])
        return self.take(self.confidence >= lowest)

    def difference(self, other: Self, metric: str) -> float | None:
        """Return one of METRICS less that of `other`, or None if either has no such figure."""
        ours = getattr(self.scores(), metric)
        theirs = getattr(other.scores(), metric)
        if ours is None or theirs is None:
            return None
        return float(ours - theirs)

    def scores(self) -> Scores:
        gold = len(self.gold_label)
        predicted = len(self.correct)
        hits = int(self.correct.sum())
        ece = mce = auprc = None
        if predicted:
            ece, mce = calibration_errors(self.confidence, self.correct)
        if hits:
            auprc = average_precision(self.confidence, self.correct)
        squared_error = float(((self.confidence - self.correct) ** 2).sum())
        return Scores(
            f1=_ratio(2 * hits, gold + predicted),
            precision=_ratio(hits, predicted),
            recall=_ratio(hits, gold),
            ece=ece,
            mce=mce,
            auprc=auprc,
            brier=_ratio(squared_error, predicted),
            gold=gold,
            predicted=predicted,
            correct=hits,
        )


def judge(predicted: Iterable[Sequence[Entity]], gold: Iterable[Sequence[Span]]) -> Outcomes:
    """Match entities with gold spans. One is correct when its label, start and end all match.

    Args:
        predicted: Each example's entities.
        gold: Each example's gold spans.
    """
    example, label, confidence, correct = [], [], [], []
    gold_example, gold_label = [], []
    for number, (entities, spans) in enumerate(zip(predicted, gold, strict=True)):
        wanted = set(spans)
        for entity in entities:
            example.append(number)
            label.append(entity.label)
            confidence.append(entity.confidence)
            correct.append(entity.span in wanted)
        for span in sorted(wanted):
            gold_example.append(number)
            gold_label.append(span.label)
    return Outcomes(
        example=np.array(example, dtype=np.intp),
        label=np.array(label, dtype=np.str_),
        confidence=np.array(confidence, dtype=np.float64),
        correct=np.array(correct, dtype=np.bool_),
        gold_example=np.array(gold_example, dtype=np.intp),
        gold_label=np.array(gold_label, dtype=np.str_),
    )


def bin_of(confidence: NDArray[np.float64]) -> NDArray[np.intp]:
    """Sort confidences into ten equal-width bins, each of which includes its upper edge."""
    return np.searchsorted(np.arange(1, BINS) / BINS, confidence)


def calibration_errors(
    confidence: NDArray[np.float64], correct: NDArray[np.bool_]
) -> tuple[float, float]:
    """Return ECE and MCE, pooled over all the entities, of which there is at least one."""
    bins = bin_of(confidence)
    counts = np.bincount(bins, minlength=BINS)
    gaps = np.abs(np.bincount(bins, weights=confidence - correct, minlength=BINS))
    return float(gaps.sum() / counts.sum()), float((gaps / np.maximum(counts, 1)).max())


def average_precision(confidence: NDArray[np.float64], correct: NDArray[np.bool_]) -> float:
    """Return scikit-learn's average precision, without the checks that would slow a bootstrap."""
    _, level, entities = np.unique(-confidence, return_inverse=True, return_counts=True)
    hits = np.bincount(level, weights=correct)
    return float(hits @ (hits.cumsum() / entities.cumsum()) / hits.sum())


def sentence_ece(outcomes: Outcomes, sentence: NDArray[np.intp]) -> float | None:
    """Average the ECE inside each sentence that has a prediction. It is unlike pooled ECE.

    Args:
        outcomes: The judged entities.
        sentence: The number of each entity's sentence.
    """
    if not len(sentence):
        return None
    _, sentence, counts = np.unique(sentence, return_inverse=True, return_counts=True)
    cells = sentence * BINS + bin_of(outcomes.confidence)
    errors = outcomes.confidence - outcomes.correct
    gaps = np.abs(np.bincount(cells, weights=errors, minlength=len(counts) * BINS))
    return float((gaps.reshape(-1, BINS).sum(axis=1) / counts).mean())


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
