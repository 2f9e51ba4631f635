"""Calibrating some labels of a model, while those that it took over keep their confidence."""

from collections.abc import Collection

from surespan.artifacts.manifest import Manifest
from surespan.confidence import Calibration, SpanModel


def taken_over(teacher: Manifest, labels: Collection[str]) -> Calibration:
    """Return a model's calibration, for a new model that has its outputs first and then others.

    Args:
        teacher: The model. Its thresholds are left out, as nothing shows that they still hold.
        labels: Those that the new model learns from it.
    """
    old = teacher.calibration.model_copy(update={"threshold": None})
    if not teacher.is_calibrated:
        return old
    span = old.span or SpanModel.neutral()
    outputs_read = {}
    if teacher.head == "tagger":
        for label in labels:
            outputs_read[label] = span.outputs_read.get(label, len(teacher.tags))
    return _with_span(old, span.model_copy(update={"outputs_read": outputs_read}))


def without_labels(calibration: Calibration, labels: Collection[str]) -> Calibration:
    """Return a span calibrator that is the same, but has no terms of their own for `labels`."""
    old = calibration.span or SpanModel.neutral()
    label_weights = {}
    for name, by_label in old.label_weights.items():
        label_weights[name] = _without(by_label, labels)
    changes = {"label_biases": _without(old.label_biases, labels), "label_weights": label_weights}
    return _with_span(calibration, old.model_copy(update=changes))


def only_for(labels: Collection[str], new: Calibration, old: Calibration) -> Calibration:
    """Return a calibrator that is `new` for some labels, and `old` for the others.

    Args:
        labels: The difference becomes their own terms.
        new: An adjustment of `old`, with the same temperature.
        old: One with no span model counts as a neutral one.
    """
    assert new.span is not None
    before = old.span or SpanModel.neutral()
    weights = {name: before.weights.get(name, 0.0) for name in new.span.weights}
    label_biases = dict(before.label_biases)
    label_weights = {name: dict(before.label_weights.get(name, {})) for name in weights}
    for label in labels:
        bias, *own = new.span.weights_for(label)
        label_biases[label] = round(bias - before.bias, 6)
        for name, weight in zip(weights, own, strict=True):
            label_weights[name][label] = round(weight - weights[name], 6)
    changes = {
        "bias": before.bias,
        "weights": weights,
        "label_biases": label_biases,
        "label_weights": label_weights,
    }
    return _with_span(new, new.span.model_copy(update=changes))


def _without(by_label: dict[str, float], labels: Collection[str]) -> dict[str, float]:
    return {label: value for label, value in by_label.items() if label not in labels}


def _with_span(calibration: Calibration, span: SpanModel) -> Calibration:
    return Calibration(
        method="span", features=span.version, temperature=calibration.temperature, span=span
    )
