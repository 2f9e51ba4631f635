"""Fitting the span calibrator."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from surespan.calibration.sample import Sample
from surespan.confidence import SpanModel
from surespan.confidence.features import LABEL_FEATURES, plain_log_odds, span_features

# The ridge penalties that cross-validation chooses from, strongest first.
PENALTIES = (100.0, 10.0, 1.0)
# A shift of all confidences is the likeliest correction, so it is held back least.
_BIAS_PENALTY = 0.25


def fit_span_model(
    sample: Sample,
    temperature: float,
    *,
    penalty: float,
    seen: frozenset[str] = frozenset(),
    base: SpanModel | None = None,
) -> SpanModel:
    """Fit a span calibrator, with a penalty towards `base` or else plain temperature scaling."""
    usual = base.usual_familiarity if base else None
    if usual is None:
        familiarity = [candidate.traits.familiarity for candidate in sample.candidates]
        usual = round(float(np.average(familiarity, weights=sample.weight)), 6)
    features = span_features(sample.candidates, temperature, seen, usual)
    span_labels = sample.labels
    labels = np.unique(span_labels)
    has_label = span_labels[:, None] == labels
    by_label = [features[name][:, None] * has_label for name in LABEL_FEATURES]
    columns = np.column_stack([*features.values(), has_label, *by_label])
    # Only wide columns are scaled: stretching a rare flag would free it from the penalty.
    centre = np.average(columns, axis=0, weights=sample.weight)
    scale = np.maximum(columns.std(axis=0), 1)
    design = np.column_stack([np.ones(len(columns)), (columns - centre) / scale])
    ridge = np.array([_BIAS_PENALTY, *[penalty] * columns.shape[1]])
    offset = base.log_odds(features, sample.candidates) if base else plain_log_odds(features)
    bias, *scaled = logistic(design, offset, sample.correct, sample.weight, ridge)

    change = np.array(scaled) / scale
    biases, *slopes = change[len(features) :].reshape(-1, len(labels))
    old_slopes = base.label_weights if base else {}
    return SpanModel(
        bias=round(bias - change @ centre + (base.bias if base else 0), 6),
        weights=_added(base.weights if base else {}, features, change[: len(features)]),
        label_biases=_added(base.label_biases if base else {}, labels.tolist(), biases),
        seen=seen,
        usual_familiarity=usual,
        label_weights={
            name: _added(old_slopes.get(name, {}), labels.tolist(), own)
            for name, own in zip(LABEL_FEATURES, slopes, strict=True)
        },
    )


def _added(
    old: dict[str, float], names: Iterable[str], change: NDArray[np.float64]
) -> dict[str, float]:
    pairs = zip(names, change.tolist(), strict=True)
    return old | {name: round(old.get(name, 0) + value, 6) for name, value in pairs}


def logistic(
    design: NDArray[np.float64],
    offset: NDArray[np.float64],
    correct: NDArray[np.bool_],
    importance: NDArray[np.float64],
    ridge: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Ridge logistic regression with an offset, which scikit-learn's does not take."""

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = offset + design @ weights
        value = importance @ (np.logaddexp(0, odds) - correct * odds) + ridge @ weights**2 / 2
        return float(value), design.T @ (
            importance * (special.expit(odds) - correct)
        ) + ridge * weights

    def curvature(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        chance = special.expit(offset + design @ weights)
        return np.asarray(
            (design.T * (importance * chance * (1 - chance))) @ design + np.diag(ridge)
        )

    start = np.zeros(len(ridge))
    return np.asarray(
        optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    )
