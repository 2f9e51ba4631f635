"""Fitting the confidence of near misses, which are right far less often than entities are."""

import numpy as np

from surespan.calibration.methods import NEEDS
from surespan.calibration.sample import FOLDS, Sample
from surespan.calibration.span_model import PENALTIES, fit_span_calibration
from surespan.confidence import Calibration


def fit_near_misses(
    sample: Sample, temperature: float, base: Calibration | None
) -> Calibration | None:
    """Fit a span calibrator to near misses, with a penalty that cross-validation chooses.

    Args:
        sample: The judged near misses.
        temperature: The one at which they were decoded.
        base: A calibrator from other data for the penalty to pull towards. Without one, it pulls
            towards the head's probability.

    Returns:
        None if the near misses are too few.
    """
    fewest, fewest_of_each = NEEDS["span"]
    correct = sample.originals().correct
    if len(correct) < fewest or min(correct.sum(), (~correct).sum()) < fewest_of_each:
        return None
    if len(sample.documents) < FOLDS:
        return None

    def held_out_brier(penalty: float) -> float:
        confidence = np.zeros(len(sample.correct))
        for rest, fold in sample.folds():
            calibration = fit_span_calibration(rest, temperature, penalty=penalty, base=base)
            confidence[fold] = calibration.confidence(sample.candidates_at(fold))
        return float(sample.weight @ (confidence - sample.correct) ** 2)

    best_penalty = min(PENALTIES, key=held_out_brier)
    return fit_span_calibration(sample, temperature, penalty=best_penalty, base=base)
