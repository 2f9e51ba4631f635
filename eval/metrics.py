"""Metrics over predicted entities, as fractions. None means that there was nothing to measure."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score

from surespan.spans import Entity, Span

BINS = 10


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
    """Each predicted entity's label, confidence and verdict, and the gold count by label."""

    labels: NDArray[np.str_]
    confidence: NDArray[np.float64]
    correct: NDArray[np.bool_]
    gold: Counter[str]

    def scores(self, label: str | None = None) -> Scores:
        """For one label, or pooled over all."""
        chosen = slice(None) if label is None else self.labels == label
        confidence, correct = self.confidence[chosen], self.correct[chosen]
        gold = self.gold.total() if label is None else self.gold[label]
        predicted, hits = len(correct), int(correct.sum())
        ece, mce = calibration_errors(confidence, correct) if predicted else (None, None)
        return Scores(
            f1=_ratio(2 * hits, gold + predicted),
            precision=_ratio(hits, predicted),
            recall=_ratio(hits, gold),
            ece=ece,
            mce=mce,
            auprc=float(average_precision_score(correct, confidence)) if hits else None,
            brier=_ratio(float(((confidence - correct) ** 2).sum()), predicted),
            gold=gold,
            predicted=predicted,
            correct=hits,
        )


def judge(predicted: Iterable[Sequence[Entity]], gold: Iterable[Sequence[Span]]) -> Outcomes:
    """Text by text: an entity is correct when its label, start and end are a gold span's."""
    entities: list[Entity] = []
    correct: list[bool] = []
    counts: Counter[str] = Counter()
    for found, spans in zip(predicted, gold, strict=True):
        wanted = set(spans)
        entities += found
        correct += [entity.span in wanted for entity in found]
        counts.update(span.label for span in wanted)
    return Outcomes(
        labels=np.array([entity.label for entity in entities], dtype=np.str_),
        confidence=np.array([entity.confidence for entity in entities], dtype=np.float64),
        correct=np.array(correct, dtype=np.bool_),
        gold=counts,
    )


def calibration_errors(
    confidence: NDArray[np.float64], correct: NDArray[np.bool_]
) -> tuple[float, float]:
    """ECE and MCE over ten equal-width bins, each of which includes its upper edge."""
    bins = np.searchsorted(np.arange(1, BINS) / BINS, confidence)
    counts = np.bincount(bins, minlength=BINS)
    gaps = np.abs(np.bincount(bins, weights=confidence - correct, minlength=BINS))
    return float(gaps.sum() / counts.sum()), float((gaps / np.maximum(counts, 1)).max())


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None
