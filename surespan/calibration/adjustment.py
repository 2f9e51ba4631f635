"""Adjusting a calibration to a few verdicts, under a prior that it may be right as it is.

The log odds get a shift, a slope and a bias for each label. They are fitted under three priors, and
averaged by how well each prior predicts the answers. So answers that agree with the calibration
change it very little, and those that clearly disagree are followed. The priors were chosen on the
dev sets of CoNLL-2003, EWT and WNUT-17.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from surespan.calibration.span_model import logistic
from surespan.confidence import Calibration, SpanModel
from surespan.confidence.features import SCORE_FEATURES, SURFACE_FEATURES
from surespan.review.answers import Answers


class _Prior(NamedTuple):
    """A normal prior on the changes of shift and slope, and its chance before any answer."""

    chance: float
    shift: float
    slope: float
    width: float


_PRIORS = (
    _Prior(0.4, 0, 0, 0.1),  # The calibration holds.
    _Prior(0.4, -1, -0.2, 0.6),  # It is too sure, as is usual on new text.
    _Prior(0.2, 0, 0, 1.5),  # It is off in any way.
)
# The standard deviations of shift, slope and a label's bias at a width of 1, in log odds.
_SHIFT, _SLOPE, _LABEL = 1.0, 0.3, 0.6
# A slope below this would all but erase the order of the entities.
_LEAST_SLOPE = 0.2
_FOLDS = 10


@dataclass(frozen=True)
class Adjustment:
    """New log odds are `slope` times the old, plus `shift`, plus the label's bias."""

    slope: float
    shift: float
    label_biases: dict[str, float]

    def confidence(self, answers: Answers) -> NDArray[np.float64]:
        biases = np.array([self.label_biases.get(label, 0.0) for label in answers.labels])
        return np.asarray(special.expit(self.slope * _log_odds(answers) + self.shift + biases))

    def applied_to(self, calibration: Calibration) -> Calibration:
        """Fold the adjustment into a span calibrator's weights. Thresholds are dropped."""
        no_weights = dict.fromkeys(SCORE_FEATURES + SURFACE_FEATURES, 0.0)
        old = calibration.span or SpanModel(bias=0, weights=no_weights, label_biases={})

        def scaled(weights: dict[str, float], added: dict[str, float]) -> dict[str, float]:
            return {
                name: round(self.slope * weights.get(name, 0) + added.get(name, 0), 6)
                for name in weights | added
            }

        # A span calibrator adds to the plain log odds, which are these two features.
        plain = {"span": self.slope - 1, "not_span": 1 - self.slope}
        changes = {
            "bias": round(self.slope * old.bias + self.shift, 6),
            "weights": scaled(old.weights, plain),
            "label_biases": scaled(old.label_biases, self.label_biases),
            "label_weights": {name: scaled(own, {}) for name, own in old.label_weights.items()},
        }
        new = old.model_copy(update=changes)
        return Calibration(
            method="span", features=new.version, temperature=calibration.temperature, span=new
        )


def fit_adjustment(answers: Answers) -> Adjustment:
    odds, labels = _log_odds(answers), np.unique(answers.labels)
    centre = answers.mean(odds)
    design = np.column_stack([np.ones(len(odds)), odds - centre, answers.labels[:, None] == labels])
    # A text that was drawn several times weighs more, but is no more evidence.
    weight = answers.draws * answers.draws.sum() / (answers.draws**2).sum()
    fits, log_evidence = [], []
    for prior in _PRIORS:
        mean = np.array([prior.shift, prior.slope, *[0] * len(labels)])
        ridge = (prior.width * np.array([_SHIFT, _SLOPE, *[_LABEL] * len(labels)])) ** -2.0
        fit = logistic(design, odds + design @ mean, answers.correct, weight, ridge)
        # Laplace's approximation to the chance of these answers under this prior.
        new = odds + design @ (mean + fit)
        loss = weight @ (np.logaddexp(0, new) - answers.correct * new) + ridge @ fit**2 / 2
        curvature = (design.T * (weight * special.expit(new) * special.expit(-new))) @ design
        _, narrowing = np.linalg.slogdet(np.eye(len(ridge)) + curvature / ridge)
        fits.append(mean + fit)
        log_evidence.append(np.log(prior.chance) - loss - narrowing / 2)
    shift, change, *biases = (special.softmax(log_evidence) @ np.array(fits)).tolist()
    slope = max(1 + change, _LEAST_SLOPE)
    by_label = dict(zip(labels.tolist(), biases, strict=True))
    return Adjustment(slope, shift - (slope - 1) * centre, by_label)


def cross_validated(answers: Answers) -> Answers:
    """Give each answer its confidence under an adjustment that saw nothing of its text."""
    confidence = answers.confidence.copy()
    documents = np.random.default_rng(0).permutation(np.unique(answers.document))
    for fold in np.array_split(documents, min(_FOLDS, len(documents))):
        held_out = np.isin(answers.document, fold)
        if not held_out.all():
            adjustment = fit_adjustment(answers.take(~held_out))
            confidence[held_out] = adjustment.confidence(answers.take(held_out))
    return replace(answers, confidence=confidence)


def _log_odds(answers: Answers) -> NDArray[np.float64]:
    return np.asarray(special.logit(np.clip(answers.confidence, 1e-6, 1 - 1e-6)))
