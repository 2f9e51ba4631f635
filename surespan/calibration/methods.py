"""Choosing a calibration method by cross-validation over documents, and fitting it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Logits
from surespan.calibration.sample import FOLDS, Sample
from surespan.calibration.span_model import PENALTIES, fit_span_model
from surespan.calibration.temperature import HIGHEST, solve_temperature, tune_temperature
from surespan.confidence import Calibration, Method

logger = logging.getLogger(__name__)

# The least that a method is fitted on: predicted entities, and among them right and wrong ones.
NEEDS = {"temperature": (20, 1), "span": (100, 10)}


@dataclass(frozen=True)
class _Option:
    method: Literal["none", "temperature", "span"]
    penalty: float = 0.0
    # A span calibrator that was fitted on other data, to correct in place of starting afresh.
    base: Calibration | None = field(default=None, hash=False)


@dataclass(frozen=True)
class Fitted:
    """A calibration, and each span's confidence under a fit that did not see its document.

    `held_out` is None where there are too few documents for that.
    """

    calibration: Calibration
    held_out: NDArray[np.float64] | None
    # Fits another sample in the same way.
    refit: Callable[[Sample], Calibration] | None = None


def fit_method(
    sample: Sample,
    method: Method,
    *,
    fallback: Calibration,
    base: Calibration | None = None,
    seen: frozenset[str] = frozenset(),
    search: Callable[[Logits, NDArray[np.intp]], float] = tune_temperature,
) -> Fitted:
    """Choose and fit a calibration, or keep `fallback` if the sample is too small.

    `base` is a span calibration from other data, which the fit may build on. `search` finds T.
    """
    options = _options(sample.originals(), method, base)
    if not options:
        return Fitted(fallback, None)
    best, held_out = options[0], None
    if len(sample.documents) >= FOLDS:
        scores = _cross_validate(sample, options, seen)
        errors = {option: (scores[option] - sample.correct) ** 2 for option in options}
        brier = {option: np.average(errors[option], weights=sample.weight) for option in options}
        # Options go from simple to flexible, and a tie goes to the first.
        best = min(options, key=brier.__getitem__)
        held_out = scores[best]
        if method == "auto":
            lowest = {o.method: brier[o] for o in sorted(options, key=lambda o: -brier[o])}
            listed = ", ".join(f"{name} {100 * value:.2f}" for name, value in lowest.items())
            logger.info("Cross-validated Brier: %s.", listed)

    def refit(other: Sample) -> Calibration:
        return _fit(other, best, solve_temperature(other.word_logits, other.word_tags), seen)

    if best.method == "none":
        return Fitted(Calibration(), held_out)
    if best.base:
        logger.info("The model's own span calibrator was adjusted to this data.")
        return Fitted(_fit(sample, best, best.base.temperature, seen), held_out, refit)
    temperature = search(sample.word_logits, sample.word_tags)
    if temperature > 0.98 * HIGHEST:
        logger.warning("The temperature is at its limit: the model does not suit this data.")
    return Fitted(_fit(sample, best, temperature, seen), held_out, refit)


def _options(sample: Sample, method: Method, base: Calibration | None) -> list[_Option]:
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
    adjusted = [_Option("span", penalty, base) for penalty in PENALTIES if base]
    if shortfall := _shortfall(sample, "span"):
        if adjusted:
            logger.warning("Falling back to a slight change of the calibration: %s.", shortfall)
            return adjusted[:1]
        logger.warning("Falling back from the span calibrator to temperature: %s.", shortfall)
        return simple
    spans = adjusted + [_Option("span", penalty) for penalty in PENALTIES]
    return spans if method == "span" else simple + spans


def _shortfall(sample: Sample, method: str) -> str | None:
    entities, of_each = NEEDS[method]
    right, wrong = int(sample.correct.sum()), int((~sample.correct).sum())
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
    sample: Sample, options: list[_Option], seen: frozenset[str]
) -> dict[_Option, NDArray[np.float64]]:
    scores = {option: np.zeros(len(sample.candidates)) for option in options}
    for rest, held_out in sample.folds():
        candidates = [sample.candidates[index] for index in np.flatnonzero(held_out)]
        temperature = solve_temperature(rest.word_logits, rest.word_tags)
        for option in options:
            scores[option][held_out] = _fit(rest, option, temperature, seen).confidence(candidates)
    return scores


def _fit(sample: Sample, option: _Option, temperature: float, seen: frozenset[str]) -> Calibration:
    if option.method == "none":
        return Calibration()
    if option.method == "temperature":
        return Calibration(method="temperature", temperature=temperature)
    base = option.base
    temperature = base.temperature if base else temperature
    model = fit_span_model(
        sample, temperature, penalty=option.penalty, seen=seen, base=base.span if base else None
    )
    return Calibration(method="span", features=model.version, temperature=temperature, span=model)
