"""The fitted numbers behind a confidence, as they are stored and applied."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, field_serializer, model_validator

from surespan.confidence.candidates import Candidate, Candidates
from surespan.confidence.features import (
    SCORE_FEATURES,
    SEEN_FEATURE,
    SURFACE_FEATURES,
    TRAIT_FEATURES,
    plain_log_odds,
    span_features,
    stage_features,
)
from surespan.records import Record

Method = Literal["auto", "none", "temperature", "span"]


class SpanModel(Record):
    """A logistic regression that adds to the log odds of the temperature-scaled product."""

    always_hashed = ("seen",)

    bias: float
    weights: dict[str, float]
    # A label that the calibration data did not judge has none, and gets the shared terms alone.
    label_biases: dict[str, float]
    # Hashes of the training mentions, only if that feature was asked for.
    seen: frozenset[str] = frozenset()
    # These two belong to span/2: the mean in the calibration data, and by feature and then label.
    usual_familiarity: float | None = None
    label_weights: dict[str, dict[str, float]] = Field(default_factory=dict)
    # For a label that was taken over from a tagger with fewer outputs, how many that had. The
    # weights were fitted to the logits of those alone.
    outputs_read: dict[str, PositiveInt] = Field(default_factory=dict)
    # How many stages before the last have weights of their own, in span/2.
    early_stages: int = Field(default=0, ge=0, le=1_000)

    @classmethod
    def neutral(cls) -> Self:
        """Return the model that leaves every confidence as it is."""
        weights = dict.fromkeys(SCORE_FEATURES + SURFACE_FEATURES, 0.0)
        return cls(bias=0, weights=weights, label_biases={})

    @property
    def version(self) -> Literal["span/1", "span/2"]:
        return "span/1" if self.usual_familiarity is None else "span/2"

    @model_validator(mode="after")
    def _weighs_the_features(self) -> Self:
        expected = set(SCORE_FEATURES + SURFACE_FEATURES)
        if self.seen:
            expected.add(SEEN_FEATURE)
        if self.version == "span/2":
            expected.update(TRAIT_FEATURES)
            for skipped in range(1, self.early_stages + 1):
                expected.update(stage_features(skipped))
        elif self.early_stages:
            raise ValueError("span/1 has no weights for early stages")
        mismatched = expected.symmetric_difference(self.weights)
        mismatched.update(set(self.label_weights) - expected)
        if mismatched:
            names = ", ".join(sorted(mismatched))
            raise ValueError(f"the weights do not match the features in {names}")
        return self

    def log_odds(
        self, features: dict[str, NDArray[np.float64]], candidates: Sequence[Candidate] | Candidates
    ) -> NDArray[np.float64]:
        """Return the log odds `[candidates]` that each span is right.

        Args:
            features: What `span_features` gives for the candidates.
            candidates: At least one.
        """
        labels = Candidates.of(candidates).labels
        row_of = {label: row for row, label in enumerate(set(labels))}
        weights = np.array([self.weights_for(label) for label in row_of])
        # `[1 + features, candidates]`: the bias, and then each feature times its weight.
        terms = weights[[row_of[label] for label in labels]].T
        terms[1:] *= [features[name] for name in self.weights]
        # Added in one order, since a sum's or a product's rounding depends on the batch's size.
        return np.asarray(plain_log_odds(features) + terms.cumsum(axis=0)[-1])

    def weights_for(self, label: str) -> list[float]:
        """Return the bias and then each feature's weight, with what this label adds to them."""
        weights = dict(self.weights)
        for name, by_label in self.label_weights.items():
            weights[name] += by_label.get(label, 0.0)
        return [self.bias + self.label_biases.get(label, 0.0), *weights.values()]

    @field_serializer("seen")
    def _in_a_fixed_order(self, seen: frozenset[str]) -> list[str]:
        return sorted(seen)


class Threshold(Record):
    """The default thresholds, and the precision that they were shown to reach."""

    target_precision: float
    confidence_level: float
    per_label: bool
    by_label: dict[str, Annotated[float, Field(ge=0, le=1)]]


class Calibration(Record):
    """How a model turns a span's logits into a confidence, and its default thresholds."""

    always_hashed = ("method", "features", "temperature", "span", "threshold")

    method: Literal["none", "temperature", "span"] = "none"
    # product/1 is the product of the span's tag probabilities. features.py has the others.
    features: Literal["product/1", "span/1", "span/2"] = "product/1"
    temperature: float = Field(default=1.0, gt=0)
    span: SpanModel | None = None
    threshold: Threshold | None = None

    @model_validator(mode="after")
    def _holds_what_its_method_needs(self) -> Self:
        features = self.span.version if self.span else "product/1"
        if (self.method == "span") != (self.span is not None) or self.features != features:
            raise ValueError("method 'span', a span model and the name of its features go together")
        if self.method == "none" and self.temperature != 1:
            raise ValueError(f"method 'none' has temperature 1, not {self.temperature}")
        return self

    def without_mentions(self) -> Self:
        """Return a copy that does not hold the hashes of the training mentions."""
        if self.span is None:
            return self
        weights = dict(self.span.weights)
        weights.pop(SEEN_FEATURE, None)
        span = self.span.model_copy(update={"weights": weights, "seen": frozenset()})
        return self.model_copy(update={"span": span})

    def confidence(self, candidates: Sequence[Candidate] | Candidates) -> NDArray[np.float64]:
        """Return each candidate's confidence, which depends on that candidate alone."""
        if not candidates:
            return np.zeros(0)
        model = self.span
        candidates = Candidates.of(candidates)
        if model is None:
            return np.exp(span_features(candidates, self.temperature)["span"])
        candidates = candidates.reading_only(model.outputs_read)
        features = span_features(
            candidates, self.temperature, model.seen, model.usual_familiarity, model.early_stages
        )
        odds = model.log_odds(features, candidates)
        probability: NDArray[np.float64] = np.exp(-np.logaddexp(0, -odds))
        return probability
