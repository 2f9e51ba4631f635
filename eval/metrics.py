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
        ours, theirs = getattr(self.scores(), metric), getattr(other.scores(), metric)
        return None if ours is None or theirs is None else float(ours - theirs)

    def scores(self) -> Scores:
        confidence, correct = self.confidence, self.correct
        gold, predicted, hits = len(self.gold_label), len(correct), int(correct.sum())
        ece, mce = calibration_errors(confidence, correct) if predicted else (None, None)
        return Scores(
            f1=_ratio(2 * hits, gold + predicted),
            precision=_ratio(hits, predicted),
            recall=_ratio(hits, gold),
            ece=ece,
            mce=mce,
            auprc=average_precision(confidence, correct) if hits else None,
            brier=_ratio(float(((confidence - correct) ** 2).sum()), predicted),
            gold=gold,
            predicted=predicted,
            correct=hits,
        )


def judge(predicted: Iterable[Sequence[Entity]], gold: Iterable[Sequence[Span]]) -> Outcomes:
    """Match entities with gold spans. One is correct when its label, start and end all match."""
    wanted = [set(spans) for spans in gold]
    found = [
        (index, entity)
        for index, (entities, _) in enumerate(zip(predicted, wanted, strict=True))
        for entity in entities
    ]
    spans = [(index, span) for index, spans in enumerate(wanted) for span in sorted(spans)]
    return Outcomes(
        example=np.array([index for index, _ in found], dtype=np.intp),
        label=np.array([entity.label for _, entity in found], dtype=np.str_),
        confidence=np.array([entity.confidence for _, entity in found], dtype=np.float64),
        correct=np.array([entity.span in wanted[i] for i, entity in found], dtype=np.bool_),
        gold_example=np.array([index for index, _ in spans], dtype=np.intp),
        gold_label=np.array([span.label for _, span in spans], dtype=np.str_),
    )


def bin_of(confidence: NDArray[np.float64]) -> NDArray[np.intp]:
    """Sort confidences into ten equal-width bins, each of which includes its upper edge."""
    return np.searchsorted(np.arange(1, BINS) / BINS, confidence)


def calibration_errors(
    confidence: NDArray[np.float64], correct: NDArray[np.bool_]
) -> tuple[float, float]:
    """ECE and MCE, pooled over all the entities."""
    bins = bin_of(confidence)
    counts = np.bincount(bins, minlength=BINS)
    gaps = np.abs(np.bincount(bins, weights=confidence - correct, minlength=BINS))
    return float(gaps.sum() / counts.sum()), float((gaps / np.maximum(counts, 1)).max())


def average_precision(confidence: NDArray[np.float64], correct: NDArray[np.bool_]) -> float:
    """Average precision as scikit-learn has it, without the checks that would slow a bootstrap."""
    _, level, entities = np.unique(-confidence, return_inverse=True, return_counts=True)
    hits = np.bincount(level, weights=correct)
    return float(hits @ (hits.cumsum() / entities.cumsum()) / hits.sum())


def sentence_ece(outcomes: Outcomes, sentence: NDArray[np.intp]) -> float | None:
    """ECE inside each sentence that has a prediction, averaged. Not comparable with pooled ECE."""
    if not len(sentence):
        return None
    _, sentence, counts = np.unique(sentence, return_inverse=True, return_counts=True)
    cells = sentence * BINS + bin_of(outcomes.confidence)
    errors = outcomes.confidence - outcomes.correct
    gaps = np.abs(np.bincount(cells, weights=errors, minlength=len(counts) * BINS))
    return float((gaps.reshape(-1, BINS).sum(axis=1) / counts).mean())


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
