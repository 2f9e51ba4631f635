"""Fitting confidence to a verdict file, and saying what that gained."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surespan.calibration.adjustment import cross_validated, fit_adjustment
from surespan.calibration.thresholds import Goal, choose_thresholds
from surespan.confidence.profile import profile_of
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.review.answers import Answers, Predictions
from surespan.review.verdicts import (
    FEWEST_TO_FIT,
    VerdictRecord,
    fingerprint,
    population_of,
    was_fitted_to,
)

logger = logging.getLogger(__name__)

_Z = 1.96


@dataclass(frozen=True)
class VerdictFit:
    """The adjusted extractor, and figures on the answers. Pairs are before and after.

    Each figure after is cross-validated, and `brier_gain` is the 95% interval of the fall.
    """

    extractor: Extractor
    answers: int
    precision: float
    claimed: tuple[float, float]
    brier: tuple[float, float]
    brier_gain: tuple[float, float]
    # With a goal: the precision at the thresholds, and the share of right entities that they keep.
    at_threshold: tuple[float, float] | None


def fit_verdicts(
    extractor: Extractor,
    records: Sequence[VerdictRecord],
    *,
    name: str,
    goal: Goal | None = None,
    progress: bool = False,
) -> VerdictFit:
    """Adjust a model's calibration to the records of the verdict file `name`."""
    old, used = extractor.manifest, fingerprint(records)
    if was_fitted_to(old, records):
        raise InputError(
            f"this model was already fitted to answers in {name}, which would count twice. "
            "Give the model that it was made from."
        )
    predictions = Predictions(extractor, records, name=name, progress=progress)
    before = predictions.answers()
    if len(before) < FEWEST_TO_FIT:
        raise InputError(
            f"{name} has {counted(len(before), 'answer')}, and a fit needs {FEWEST_TO_FIT}. Answer "
            'more with `surespan review`, or set "correct" to true or false.'
        )
    calibration = fit_adjustment(before).applied_to(old.calibration)
    after, at_threshold = cross_validated(before), None
    if goal:
        repeated = after.take(np.repeat(np.arange(len(after)), after.draws))
        labels = np.unique(after.labels).tolist()
        threshold = choose_thresholds(goal, repeated, repeated.confidence, labels)
        calibration = calibration.model_copy(update={"threshold": threshold})
        kept = repeated.confidence >= [threshold.by_label[label] for label in repeated.labels]
        at_threshold = float(repeated.correct[kept].mean()), float(kept[repeated.correct].mean())
        if unjudged := sorted(set(extractor.labels) - set(labels)):
            logger.warning("No answer is on %s, which get no threshold.", ", ".join(unjudged))
    elif old.calibration.threshold:
        logger.warning("The old thresholds are dropped; --target-precision finds new ones.")

    adjusted = extractor.changed(calibration=calibration, data={**old.data, "calibration": used})
    texts = list(predictions.by_text)
    profile = profile_of(extractor.encoder.tokenizer, texts, adjusted.extract(texts, threshold=0))
    if population := population_of(records):
        # The verdicts' texts all have an entity, and so are unlike an input in which few do.
        scores = {"entities": profile.entities, "confidence": profile.confidence}
        profile = population.profile.model_copy(update=scores)
    errors = [(own.confidence - own.correct) ** 2 for own in (before, after)]
    gain, reach = before.mean(errors[0] - errors[1]), _Z * _error_of_gain(before, after)
    return VerdictFit(
        adjusted.changed(profiles=[profile]),
        answers=len(before),
        precision=before.mean(before.correct),
        claimed=(before.mean(before.confidence), after.mean(after.confidence)),
        brier=(before.mean(errors[0]), before.mean(errors[1])),
        brier_gain=(gain - reach, gain + reach),
        at_threshold=at_threshold,
    )


def _error_of_gain(before: Answers, after: Answers) -> float:
    """The standard error of the fall in Brier score."""
    old, new = before.confidence, after.confidence
    seen = before.standard_error((old - before.correct) ** 2 - (new - before.correct) ** 2)
    # A lucky run of yeses has no spread of its own, so take at least that of the old calibration.
    weight = before.draws / before.draws.sum()
    return max(seen, float(np.sqrt((weight**2 * 4 * (new - old) ** 2 * old * (1 - old)).sum())))
