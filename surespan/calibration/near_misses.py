"""Fitting the confidence of near misses, which are right far less often than entities are."""

from itertools import compress

import numpy as np

from surespan.calibration.methods import NEEDS
from surespan.calibration.sample import FOLDS, Sample
from surespan.calibration.span_model import PENALTIES, fit_span_model
from surespan.confidence import Calibration


def fit_near_misses(
    sample: Sample, temperature: float, base: Calibration | None
) -> Calibration | None:
    """Fit a span calibrator to the near misses at `temperature`, or None if they are too few.

    The penalty is chosen by cross-validation. It pulls towards `base`, a calibrator from other
    data, or else towards the head's own probability.
    """
    correct, (spans, of_each) = sample.originals().correct, NEEDS["span"]
    if len(correct) < spans or min(correct.sum(), (~correct).sum()) < of_each:
        return None
    if len(sample.documents) < FOLDS:
        return None

    def fitted(part: Sample, penalty: float) -> Calibration:
        model = fit_span_model(part, temperature, penalty=penalty, base=base.span if base else None)
        return Calibration(
            method="span", features=model.version, temperature=temperature, span=model
        )

    def held_out_brier(penalty: float) -> float:
        confidence = np.zeros(len(sample.correct))
        for rest, fold in sample.folds():
            confidence[fold] = fitted(rest, penalty).confidence(
                list(compress(sample.candidates, fold))
            )
        return float(sample.weight @ (confidence - sample.correct) ** 2)

    return fitted(sample, min(PENALTIES, key=held_out_brier))
