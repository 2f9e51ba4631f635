"""How a tagger that learnt from a small corpus is usually miscalibrated.

Its held-out text has too few entities to fit a calibrator, and enough to adjust this one.
`benchmarks/small_calibration.py` measures the weights, and docs/results.md says on what.
"""

from collections.abc import Mapping

from surespan.artifacts.manifest import Manifest
from surespan.confidence import Calibration, SpanModel

TEMPERATURE = 1.4
# From DistilBERT and from MiniLM-L6. The second one's prior leaves the first too sure.
CASED = {
    "bias": -2.18,
    "span": -0.66,
    "not_span": 1.06,
    "not_both": -0.8,
    "neighbours": 0.53,
    "outside": -0.16,
    "log_words": 1.45,
    "log_pieces_per_word": 0.55,
    "starts_lower": -0.35,
    "capital_beside": -1.18,
}
UNCASED = {
    "bias": -1.42,
    "span": -0.51,
    "not_span": 1.3,
    "not_both": -1.25,
    "neighbours": 0.86,
    "outside": -0.35,
    "log_words": 1.58,
    "log_pieces_per_word": -0.31,
    "starts_lower": -0.92,
    "capital_beside": -1.59,
}


def as_calibration(weights: Mapping[str, float]) -> Calibration:
    """Make a span calibrator from a bias and the weights of some of the features."""
    neutral = SpanModel.neutral()
    by_feature = {name: weights.get(name, 0.0) for name in neutral.weights}
    span = neutral.model_copy(update={"bias": weights["bias"], "weights": by_feature})
    return Calibration(method="span", features=span.version, temperature=TEMPERATURE, span=span)


def prior_for(manifest: Manifest, *, is_cased: bool) -> Calibration | None:
    """Return the prior, if the model was trained as those were that it was measured on."""
    if manifest.training is None or manifest.head != "tagger" or manifest.cascade:
        return None
    settings = manifest.training.config
    # Focal loss, class weights and smoothing each move the raw probabilities.
    is_plain = settings.get("mom_base", settings["loss"]) == "ce" and not settings["smoothing"]
    if is_plain and "steps_per_epoch" in settings and not manifest.taught_labels:
        return as_calibration(CASED if is_cased else UNCASED)
    return None
