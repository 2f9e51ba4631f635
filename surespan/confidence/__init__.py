"""From logits to the probability that a span is right."""

from surespan.confidence.calibration import Calibration, Method, SpanModel, Threshold
from surespan.confidence.candidates import Candidate
from surespan.confidence.features import log_softmax

__all__ = ["Calibration", "Candidate", "Method", "SpanModel", "Threshold", "log_softmax"]
