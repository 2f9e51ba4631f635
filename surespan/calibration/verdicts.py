"""Fitting confidence to a verdict file, and saying what that gained."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.calibration.adjustment import cross_validated, fit_adjustment
from surespan.calibration.thresholds import Goal, choose_thresholds, warn_of_dropped_thresholds
from surespan.confidence import Threshold
from surespan.confidence.profile import Profile, profile_of
from surespan.errors import InputError
from surespan.extractor import Extractor, ScoredText
from surespan.formatting import counted
from surespan.review.answers import Answers, Predictions
from surespan.review.verdicts import (
    FEWEST_TO_FIT,
    VerdictRecord,
    check_effort,
    fingerprint,
    population_of,
    texts_in,
    was_fitted_to,
)

logger = logging.getLogger(__name__)

# Standard errors on each side of a 95% interval.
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
    """Adjust a model's calibration to yes-or-no answers. Earlier thresholds are dropped.

    Args:
        extractor: The model whose entities were reviewed. It runs once on each text.
        records: The lines of a verdict file.
        name: What messages call that file.
        goal: The precision to find thresholds for.
        progress: Whether to show a bar on a terminal.

    Raises:
        GateError: If the answers cannot show that the goal is reached.
    """
    old = extractor.manifest
    check_effort(records, old, name)
    if was_fitted_to(old, records):
        raise InputError(
            f"this model was already fitted to answers in {name}, which would count twice. "
            "Give the model that it was made from."
        )
    scored = extractor.score(texts_in(records), progress=progress)
    before = _answers(extractor, scored, records, name)
    after = cross_validated(before)

    warn_of_dropped_thresholds(old.calibration, goal)
    calibration = fit_adjustment(before).applied_to(old.calibration)
    at_threshold = None
    if goal:
        threshold, at_threshold = _fit_thresholds(extractor, goal, after)
        calibration = calibration.model_copy(update={"threshold": threshold})

    fingerprints = {**old.data, "calibration": fingerprint(records)}
    adjusted = extractor.changed(calibration=calibration, data=fingerprints)
    return VerdictFit(
        adjusted.changed(profiles=[_profile(adjusted, scored, records)]),
        answers=len(before),
        precision=before.mean(before.correct),
        claimed=(before.mean(before.confidence), after.mean(after.confidence)),
        brier=(before.mean(_squared_errors(before)), after.mean(_squared_errors(after))),
        brier_gain=_brier_gain(before, after),
        at_threshold=at_threshold,
    )


def _answers(
    extractor: Extractor, scored: Sequence[ScoredText], records: Sequence[VerdictRecord], name: str
) -> Answers:
    """Set the answers beside the model's confidences, and check that they are enough for a fit."""
    predictions = Predictions(name, of_default=extractor.is_default)
    predictions.add(texts_in(records), extractor.decode_all(scored))
    predictions.match(records)
    answers = predictions.answers()
    if len(answers) < FEWEST_TO_FIT:
        raise InputError(
            f"{name} has {counted(len(answers), 'answer')}, and a fit needs {FEWEST_TO_FIT}. "
            'Answer more with `surespan review`, or set "correct" to true or false.'
        )
    return answers


def _fit_thresholds(
    extractor: Extractor, goal: Goal, answers: Answers
) -> tuple[Threshold, tuple[float, float]]:
    """Return the thresholds, their precision, and the share of right entities that they keep."""
    draws = answers.take(np.repeat(np.arange(len(answers)), answers.draws))
    labels = np.unique(answers.labels).tolist()
    threshold = choose_thresholds(goal, draws, draws.confidence, labels)
    if unjudged := sorted(set(extractor.labels) - set(labels)):
        logger.warning("No answer is on %s, which the goal leaves out.", ", ".join(unjudged))
    kept = draws.confidence >= [threshold.by_label[label] for label in draws.labels]
    precision = float(draws.correct[kept].mean())
    right_kept = float(kept[draws.correct].mean())
    return threshold, (precision, right_kept)


def _profile(
    adjusted: Extractor, scored: Sequence[ScoredText], records: Sequence[VerdictRecord]
) -> Profile:
    """Describe the reviewed text, with the confidences that the adjusted model gives it."""
    profile = profile_of(adjusted.encoder.tokenizer, texts_in(records), adjusted.decode_all(scored))
    population = population_of(records)
    if population is None:
        return profile
    # The verdicts' texts all have an entity, and so are unlike an input in which few do.
    scores = {"entities": profile.entities, "confidence": profile.confidence}
    return population.profile.model_copy(update=scores)


def _squared_errors(answers: Answers) -> NDArray[np.float64]:
    return (answers.confidence - answers.correct) ** 2


def _brier_gain(before: Answers, after: Answers) -> tuple[float, float]:
    """Return the 95% interval of the fall in Brier score."""
    falls = _squared_errors(before) - _squared_errors(after)
    # A lucky run of yeses has no spread, so take at least the spread that the old calibration
    # leads one to expect.
    old = before.confidence
    weight = before.draws / before.draws.sum()
    expected_variance = (weight**2 * 4 * (after.confidence - old) ** 2 * old * (1 - old)).sum()
    standard_error = max(before.standard_error(falls), float(np.sqrt(expected_variance)))
    gain = before.mean(falls)
    return gain - _Z * standard_error, gain + _Z * standard_error
