"""How a tagger that learnt from a small corpus is usually miscalibrated.

Its held-out text has too few entities to fit a calibrator, and enough to adjust this one.
`benchmarks/small_calibration.py` measures the weights, and docs/results.md says on what.
"""

from collections.abc import Iterable, Mapping

from surespan.artifacts.manifest import Manifest
from surespan.confidence import Calibration, SpanModel
from surespan.tags import is_person

TEMPERATURE = 1.4
# The prior is off by about 0.3 in log odds, from one corpus to the next.
BIAS_PENALTY = 12.0
# From DistilBERT and from MiniLM-L6. The second one's prior leaves the first too sure.
CASED = {
    "bias": -2.47,
    "person_or_place": 0.99,
    "span": -0.65,
    "not_span": 1.18,
    "not_both": -0.87,
    "neighbours": 0.55,
    "outside": -0.14,
    "log_words": 1.35,
    "log_pieces_per_word": 0.34,
    "starts_lower": -0.16,
    "capital_beside": -1.13,
}
UNCASED = {
    "bias": -1.9,
    "person_or_place": 0.99,
    "span": -0.51,
    "not_span": 1.42,
    "not_both": -1.18,
    "neighbours": 0.85,
    "outside": -0.38,
    "log_words": 1.69,
    "log_pieces_per_word": -0.36,
    "starts_lower": -0.95,
    "capital_beside": -1.68,
}


def is_person_or_place(label: str) -> bool:
    """Tell whether a label is for names that an encoder knows well before it sees an example."""
    return is_person(label) or label.lower() in ("loc", "location", "gpe", "place")


def as_calibration(weights: Mapping[str, float], labels: Iterable[str]) -> Calibration:
    """Make a span calibrator for `labels` from the biases and some of the features' weights."""
    by_feature = {name: weights.get(name, 0.0) for name in SpanModel.neutral().weights}
    by_label = dict.fromkeys(filter(is_person_or_place, labels), weights["person_or_place"])
    span = SpanModel(bias=weights["bias"], weights=by_feature, label_biases=by_label)
    return Calibration(method="span", features=span.version, temperature=TEMPERATURE, span=span)


def prior_for(manifest: Manifest, *, is_cased: bool) -> Calibration | None:
    """Return the prior, if the model was trained as those were that it was measured on."""
    if manifest.training is None or manifest.head != "tagger" or len(manifest.stages) > 1:
        return None
    settings = manifest.training.config
    # Focal loss, class weights and smoothing each move the raw probabilities.
    is_plain = settings.get("mom_base", settings["loss"]) == "ce" and not settings["smoothing"]
    if is_plain and "steps_per_epoch" in settings and not manifest.taught_labels:
        return as_calibration(CASED if is_cased else UNCASED, manifest.labels)
    return None
