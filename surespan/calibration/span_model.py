"""Fitting the span calibrator."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from surespan.calibration.logistic import fit_logistic
from surespan.calibration.sample import Sample
from surespan.confidence import Calibration, SpanModel
from surespan.confidence.candidates import Candidates
from surespan.confidence.features import LABEL_FEATURES, SURFACE_FEATURES, span_features

# The ridge penalties that cross-validation chooses from, strongest first.
PENALTIES = (100.0, 10.0, 1.0)
# A shift of all confidences is the likeliest correction, so it is held back least.
BIAS_PENALTY = 0.25
_OF_THE_SENTENCE = frozenset(
    [
        "familiarity",
        "odds_by_familiarity",
        "sentence_upper",
        "sentence_lower_share",
        "sentence_digit_share",
    ]
)
_OF_THE_SPELLING = frozenset([*SURFACE_FEATURES, "lower_share", "capitals", "recased_share"])
# It stands for each label's own bias and weights, which can learn one corpus's conventions.
_LABEL = "label"
# Features that may do no more than recognise a corpus. A fit to several tries doing without.
SUSPECT_FEATURES = (
    _OF_THE_SENTENCE | _OF_THE_SPELLING | {_LABEL},
    _OF_THE_SENTENCE | {_LABEL},
    frozenset([_LABEL]),
    _OF_THE_SENTENCE,
)


def fit_span_calibration(
    sample: Sample,
    temperature: float,
    *,
    penalty: float,
    bias_penalty: float = BIAS_PENALTY,
    seen: frozenset[str] = frozenset(),
    base: Calibration | None = None,
    unused: frozenset[str] = frozenset(),
) -> Calibration:
    """Fit a span calibrator, as a penalised change of an earlier one.

    Args:
        sample: The judged spans.
        temperature: The one at which the features are read from the logits.
        penalty: The ridge penalty on the change of each weight.
        bias_penalty: That on the change of the bias.
        seen: Hashes of the model's training mentions, which then become a feature.
        base: The calibration to change. Without one, that is plain temperature scaling.
        unused: The features whose weights stay as they are.
    """
    old = SpanModel.neutral()
    if base and base.span:
        old = base.span
    usual_familiarity = old.usual_familiarity
    if usual_familiarity is None:
        usual_familiarity = _mean_familiarity(sample)
    candidates = Candidates.of(sample.candidates).reading_only(old.outputs_read)
    early_stages = old.early_stages
    if candidates.skipped.min() < candidates.skipped.max():
        early_stages = max(early_stages, int(candidates.skipped.max()))
    features = span_features(candidates, temperature, seen, usual_familiarity, early_stages)

    # The columns: each feature, each label, and then each of LABEL_FEATURES for each label.
    labels = np.unique(sample.labels)
    has_label = (sample.labels[:, None] == labels) & (_LABEL not in unused)
    used = {name: values * (name not in unused) for name, values in features.items()}
    by_label = [used[name][:, None] * has_label for name in LABEL_FEATURES]
    columns = np.column_stack([*used.values(), has_label, *by_label])
    offset = old.log_odds(features, candidates)
    ridge = np.array([bias_penalty] + [penalty] * columns.shape[1])
    bias_change, changes = _fit_changes(sample, columns, offset, ridge)

    feature_changes = changes[: len(features)]
    label_changes, *slope_changes = changes[len(features) :].reshape(-1, len(labels))
    label_weights = {}
    for name, change in zip(LABEL_FEATURES, slope_changes, strict=True):
        label_weights[name] = _added(old.label_weights.get(name, {}), labels.tolist(), change)
    model = SpanModel(
        bias=round(bias_change + old.bias, 6),
        weights=_added(old.weights, features, feature_changes),
        label_biases=_added(old.label_biases, labels.tolist(), label_changes),
        seen=seen,
        usual_familiarity=usual_familiarity,
        label_weights=label_weights,
        outputs_read=old.outputs_read,
        early_stages=early_stages,
    )
    return Calibration(method="span", features=model.version, temperature=temperature, span=model)


def _mean_familiarity(sample: Sample) -> float:
    familiarity = [candidate.traits.familiarity for candidate in sample.candidates]
    return round(float(np.average(familiarity, weights=sample.weight)), 6)


def _fit_changes(
    sample: Sample,
    columns: NDArray[np.float64],
    offset: NDArray[np.float64],
    ridge: NDArray[np.float64],
) -> tuple[float, NDArray[np.float64]]:
    """Return the bias, and each column's weight, that best correct the log odds `offset`."""
    centre = np.average(columns, axis=0, weights=sample.weight)
    # Only wide columns are scaled: stretching a rare flag would free it from the penalty.
    scale = np.maximum(columns.std(axis=0), 1)
    design = np.column_stack([np.ones(len(columns)), (columns - centre) / scale])
    fit = fit_logistic(design, sample.correct, offset=offset, importance=sample.weight, ridge=ridge)
    weights = fit[1:] / scale
    return fit[0] - weights @ centre, weights


def _added(
    old: dict[str, float], names: Iterable[str], changes: NDArray[np.float64]
) -> dict[str, float]:
    new = dict(old)
    for name, change in zip(names, changes.tolist(), strict=True):
        new[name] = round(old.get(name, 0) + change, 6)
    return new
