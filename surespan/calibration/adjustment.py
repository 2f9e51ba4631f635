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

from surespan.calibration.logistic import fit_logistic
from surespan.confidence import Calibration, SpanModel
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
_SHIFT_DEVIATION = 1.0
_SLOPE_DEVIATION = 0.3
_LABEL_DEVIATION = 0.6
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
        """Return the adjusted confidence of each answer."""
        biases = np.array([self.label_biases.get(label, 0.0) for label in answers.labels])
        return np.asarray(special.expit(self.slope * _log_odds(answers) + self.shift + biases))

    def applied_to(self, calibration: Calibration) -> Calibration:
        """Fold the adjustment into a span calibrator's weights. Thresholds are dropped."""
        old = calibration.span or SpanModel.neutral()
        # A span calibrator adds to the plain log odds, which are these two features.
        plain = {"span": self.slope - 1, "not_span": 1 - self.slope}
        label_weights = {}
        for name, by_label in old.label_weights.items():
            label_weights[name] = self._scaled(by_label, added={})
        changes = {
            "bias": round(self.slope * old.bias + self.shift, 6),
            "weights": self._scaled(old.weights, added=plain),
            "label_biases": self._scaled(old.label_biases, added=self.label_biases),
            "label_weights": label_weights,
        }
        new = old.model_copy(update=changes)
        return Calibration(
            method="span", features=new.version, temperature=calibration.temperature, span=new
        )

    def _scaled(self, weights: dict[str, float], *, added: dict[str, float]) -> dict[str, float]:
        scaled = {}
        for name in weights | added:
            scaled[name] = round(self.slope * weights.get(name, 0) + added.get(name, 0), 6)
        return scaled


def fit_adjustment(answers: Answers) -> Adjustment:
    """Fit an adjustment under each prior, and average them by how well each fits the answers."""
    odds = _log_odds(answers)
    centre = answers.mean(odds)
    labels = np.unique(answers.labels)
    design = np.column_stack([np.ones(len(odds)), odds - centre, answers.labels[:, None] == labels])
    fits = []
    log_evidence = []
    for prior in _PRIORS:
        fit, evidence = _fit_under(prior, answers, design)
        fits.append(fit)
        log_evidence.append(evidence)

    shift, slope_change, *biases = (special.softmax(log_evidence) @ np.array(fits)).tolist()
    slope = max(1 + slope_change, _LEAST_SLOPE)
    by_label = dict(zip(labels.tolist(), biases, strict=True))
    return Adjustment(slope, shift - (slope - 1) * centre, by_label)


def _fit_under(
    prior: _Prior, answers: Answers, design: NDArray[np.float64]
) -> tuple[NDArray[np.float64], float]:
    """Return the likeliest changes under a prior, and the log chance of it and the answers.

    The columns of `design`, and so the changes, are the shift, the slope and then each label.
    """
    odds = _log_odds(answers)
    label_count = design.shape[1] - 2
    mean = np.array([prior.shift, prior.slope] + [0] * label_count)
    deviations = np.array([_SHIFT_DEVIATION, _SLOPE_DEVIATION] + [_LABEL_DEVIATION] * label_count)
    ridge = (prior.width * deviations) ** -2.0
    # A text that was drawn several times weighs more, but is no more evidence.
    weight = answers.draws * answers.draws.sum() / (answers.draws**2).sum()
    offset = odds + design @ mean
    fit = fit_logistic(design, answers.correct, offset=offset, importance=weight, ridge=ridge)

    # Laplace's approximation to the chance of these answers under this prior.
    new = odds + design @ (mean + fit)
    loss = weight @ (np.logaddexp(0, new) - answers.correct * new) + ridge @ fit**2 / 2
    curvature = (design.T * (weight * special.expit(new) * special.expit(-new))) @ design
    _, narrowing = np.linalg.slogdet(np.eye(len(ridge)) + curvature / ridge)
    return mean + fit, float(np.log(prior.chance) - loss - narrowing / 2)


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
