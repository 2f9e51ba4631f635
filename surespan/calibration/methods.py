"""Choosing a calibration method by cross-validation over documents, and fitting it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Logits
from surespan.calibration.sample import FOLDS, Groups, Sample
from surespan.calibration.span_model import (
    BIAS_PENALTY,
    PENALTIES,
    SUSPECT_FEATURES,
    fit_span_calibration,
)
from surespan.calibration.temperature import HIGHEST, solve_temperature, tune_temperature
from surespan.confidence import Calibration, Method

logger = logging.getLogger(__name__)

# The least that a method is fitted on: predicted entities, and among them right and wrong ones.
NEEDS = {"temperature": (20, 1), "span": (100, 10)}
# With fewer, a fit that leaves one corpus out has nothing to tell the others apart by.
_FEWEST_CORPORA = 3


@dataclass(frozen=True)
class _Option:
    method: Literal["none", "temperature", "span"]
    penalty: float = 0.0
    # A span calibrator that was fitted on other data, to correct in place of starting afresh.
    base: Calibration | None = field(default=None, hash=False)
    bias_penalty: float = BIAS_PENALTY
    unused: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Fitted:
    """A calibration, and each span's confidence under a fit that did not see its document.

    `held_out` is None where there are too few documents for that.
    """

    calibration: Calibration
    held_out: NDArray[np.float64] | None
    # Fits another sample in the same way.
    refit: Callable[[Sample], Calibration] | None = None
    # Whether the sample was too small for any fit.
    is_fallback: bool = False

    def confidence_of_originals(self, sample: Sample) -> NDArray[np.float64]:
        """Return the confidence of each span that is no copy, held out where that is possible."""
        if self.held_out is None:
            return self.calibration.confidence(sample.originals().candidates)
        return self.held_out[~sample.is_copy]


def fit_method(
    sample: Sample,
    method: Method,
    *,
    fallback: Calibration,
    base: Calibration | None = None,
    seen: frozenset[str] = frozenset(),
    search: Callable[[Logits, NDArray[np.intp]], float] = tune_temperature,
    corpora: Groups = (),
) -> Fitted:
    """Choose a calibration by its cross-validated Brier score, and fit it to the whole sample.

    Args:
        sample: The judged spans and words.
        method: The kind of calibration, or "auto" for any.
        fallback: What to keep if the sample is too small.
        base: A span calibration from other data, which the fit may build on.
        seen: Hashes of the model's training mentions, which then become a feature.
        search: Finds the temperature from logits `[words, tags]` and gold tags `[words]`.
        corpora: The documents of each corpus. With three or more, the choice is made by leaving
            out one at a time, so that it suits text of yet another kind.
    """
    options = _options(sample.originals(), method, base)
    if not options:
        return Fitted(fallback, None, is_fallback=True)
    if can_leave_out_each(sample, corpora):
        options = [_best_on_unseen_corpora(sample, options, seen, corpora)]
    return _fit_best(sample, options, seen, search, logs=method == "auto")


def can_leave_out_each(sample: Sample, corpora: Groups) -> bool:
    """Tell whether there is enough data to choose a fit by how it does on an unseen corpus."""
    if len(corpora) < _FEWEST_CORPORA:
        return False
    return not any(_shortfall(sample.without(each).originals(), "span") for each in corpora)


def _best_on_unseen_corpora(
    sample: Sample, options: list[_Option], seen: frozenset[str], corpora: Groups
) -> _Option:
    tried = []
    for option in options:
        if option.method == "span":
            tried += [replace(option, unused=features) for features in SUSPECT_FEATURES]
        tried.append(option)
    confidences = _cross_validate(sample, tried, seen, corpora)
    best = min(tried, key=lambda option: _brier(sample, confidences[option]))
    if best.unused:
        logger.info("Features that only recognise a corpus: %s.", ", ".join(sorted(best.unused)))
    return best


def adjust(
    sample: Sample, anchor: Calibration, *, bias_penalty: float, seen: frozenset[str] = frozenset()
) -> Fitted:
    """Move a span calibrator as far as a sample supports, which may be hardly at all.

    Args:
        sample: The judged spans, however few.
        anchor: A calibrator that is known to be about right. Its temperature stays.
        bias_penalty: One over the variance of how far off it may be, in log odds.
        seen: Hashes of the model's training mentions, which then become a feature.
    """
    if not len(sample.originals().correct):
        return Fitted(anchor, None, is_fallback=True)
    penalties = PENALTIES[:1] if _shortfall(sample.originals(), "span") else PENALTIES
    options = [_Option("span", penalty, anchor, bias_penalty) for penalty in penalties]
    return _fit_best(sample, options, seen, tune_temperature, logs=False)


def _fit_best(
    sample: Sample,
    options: list[_Option],
    seen: frozenset[str],
    search: Callable[[Logits, NDArray[np.intp]], float],
    *,
    logs: bool,
) -> Fitted:
    best = options[0]
    held_out = None
    if len(sample.documents) >= FOLDS:
        confidences = _cross_validate(sample, options, seen)
        brier = {option: _brier(sample, confidences[option]) for option in options}
        # Options go from simple to flexible, and a tie goes to the first.
        best = min(options, key=lambda option: brier[option])
        held_out = confidences[best]
        if logs and len(sample.correct) >= NEEDS["span"][0]:
            _log_best_of_each_method(brier)
    if best.method == "none":
        return Fitted(Calibration(), held_out)

    if best.base:
        logger.info("The span calibrator was adjusted to this data, from one fitted on other text.")
        temperature = best.base.temperature
    else:
        temperature = search(sample.word_logits, sample.word_tags)
        if temperature > 0.98 * HIGHEST:
            logger.warning("The temperature is at its limit: the model does not suit this data.")

    def refit(other: Sample) -> Calibration:
        return _fit(other, best, solve_temperature(other.word_logits, other.word_tags), seen)

    return Fitted(_fit(sample, best, temperature, seen), held_out, refit)


def _options(sample: Sample, method: Method, base: Calibration | None) -> list[_Option]:
    """List the fits that the sample is large enough for, from simple to flexible."""
    if method == "none":
        return [_Option("none")]
    if shortfall := _shortfall(sample, "temperature"):
        logger.warning(
            "The calibration is left as it was: %s. Calibrate on more text, which the model was "
            "not trained on.",
            shortfall,
        )
        return []
    simple = [_Option("temperature")]
    if method == "auto" and len(sample.documents) >= FOLDS:
        simple.insert(0, _Option("none"))
    if method == "temperature":
        return simple

    if shortfall := _shortfall(sample, "span"):
        if base:
            logger.warning("Falling back to a slight change of the calibration: %s.", shortfall)
            return [_Option("span", max(PENALTIES), base)]
        logger.warning("Falling back from the span calibrator to temperature: %s.", shortfall)
        return simple
    spans = [_Option("span", penalty) for penalty in PENALTIES]
    if base:
        adjusted = [_Option("span", penalty, base) for penalty in PENALTIES]
        spans = adjusted + spans
    if method == "span":
        return spans
    return simple + spans


def _shortfall(sample: Sample, method: str) -> str | None:
    """Say why a sample is too small for a method, or return None if it is not."""
    entities, of_each = NEEDS[method]
    right = int(sample.correct.sum())
    wrong = len(sample.correct) - right
    if right + wrong < entities or min(right, wrong) < of_each:
        return (
            f"the model finds {right} right and {wrong} wrong entities in the data, and a fit "
            f"needs {entities} in all and {of_each} of each"
        )
    if (sample.word_logits.argmax(axis=1) == sample.word_tags).all():
        # The loss would fall all the way to the lowest temperature, and every confidence be 1.
        return "the model tags every word of the data rightly"
    if method == "span" and len(sample.documents) < FOLDS:
        return f"the entities lie in {len(sample.documents)} texts, and a fit needs {FOLDS}"
    return None


def _cross_validate(
    sample: Sample, options: list[_Option], seen: frozenset[str], groups: Groups = ()
) -> dict[_Option, NDArray[np.float64]]:
    """Return, for each option, each span's confidence under a fit to the other folds."""
    confidences = {option: np.zeros(len(sample.candidates)) for option in options}
    for rest, held_out in sample.folds(groups):
        candidates = sample.candidates_at(held_out)
        temperature = solve_temperature(rest.word_logits, rest.word_tags)
        for option in options:
            calibration = _fit(rest, option, temperature, seen)
            confidences[option][held_out] = calibration.confidence(candidates)
    return confidences


def _brier(sample: Sample, confidence: NDArray[np.float64]) -> float:
    return float(np.average((confidence - sample.correct) ** 2, weights=sample.weight))


def _log_best_of_each_method(brier: dict[_Option, float]) -> None:
    by_method = {}
    # From the worst to the best, so that each method's best comes last and stays.
    for option in sorted(brier, key=lambda option: -brier[option]):
        by_method[option.method] = f"{option.method} {100 * brier[option]:.2f}"
    logger.info("Cross-validated Brier: %s.", ", ".join(by_method.values()))


def _fit(sample: Sample, option: _Option, temperature: float, seen: frozenset[str]) -> Calibration:
    if option.method == "none":
        return Calibration()
    if option.method == "temperature":
        return Calibration(method="temperature", temperature=temperature)
    if option.base:
        temperature = option.base.temperature
    return fit_span_calibration(
        sample,
        temperature,
        penalty=option.penalty,
        bias_penalty=option.bias_penalty,
        seen=seen,
        base=option.base,
        unused=option.unused,
    )
