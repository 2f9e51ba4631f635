"""Fitting the span calibrator."""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from surespan.confidence import SpanModel
from surespan.confidence.features import plain_log_odds, span_features
from surespan.eval.fitting.sample import Sample

# The ridge penalties that cross-validation chooses from, strongest first.
PENALTIES = (100.0, 10.0, 1.0)
# A shift of all confidences is the likeliest correction, so it is held back least.
_BIAS_PENALTY = 0.25


def fit_span_model(
    sample: Sample, temperature: float, *, penalty: float, seen: frozenset[str] = frozenset()
) -> SpanModel:
    """With every weight at zero it is temperature scaling, which is where the penalty pulls it."""
    features = span_features(sample.candidates, temperature, seen)
    span_labels = sample.labels
    labels = np.unique(span_labels)
    columns = np.column_stack([*features.values(), span_labels[:, None] == labels])
    # Only wide columns are scaled: stretching a rare flag would free it from the penalty.
    centre, scale = columns.mean(axis=0), np.maximum(columns.std(axis=0), 1)
    design = np.column_stack([np.ones(len(columns)), (columns - centre) / scale])
    ridge = np.array([_BIAS_PENALTY, *[penalty] * columns.shape[1]])
    bias, *scaled = _logistic(design, plain_log_odds(features), sample.correct, ridge)

    weights = (np.array(scaled) / scale).round(6)
    return SpanModel(
        bias=round(bias - weights @ centre, 6),
        weights=dict(zip(features, weights[: len(features)].tolist(), strict=True)),
        label_biases=dict(zip(labels.tolist(), weights[len(features) :].tolist(), strict=True)),
        seen=seen,
    )


def _logistic(
    design: NDArray[np.float64],
    offset: NDArray[np.float64],
    correct: NDArray[np.bool_],
    ridge: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Ridge logistic regression with an offset, which scikit-learn's does not take."""

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds = offset + design @ weights
        value = (np.logaddexp(0, odds) - correct * odds).sum() + ridge @ weights**2 / 2
        return value, design.T @ (special.expit(odds) - correct) + ridge * weights

    def curvature(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        chance = special.expit(offset + design @ weights)
        return np.asarray((design.T * (chance * (1 - chance))) @ design + np.diag(ridge))

    start = np.zeros(len(ridge))
    return np.asarray(
        optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
    )
