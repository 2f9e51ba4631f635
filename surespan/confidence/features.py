"""What a span's confidence is worked out from.

Stored weights refer to the score and surface features as `span/1`, and to those with the traits as
`span/2`, so a change to any of them is a new version.
"""

import hashlib
import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from surespan.confidence.candidates import Candidate, Candidates, Evidence, Traits

# Probabilities nearer than this to 0 or 1 are noise of fp32 arithmetic.
_TINY = 1e-6

# Read from the logits, at the calibration's temperature. "not_" is the log of one minus it.
SCORE_FEATURES = (
    "span",  # log probability of the span's tags
    "not_span",
    "neighbours",  # the same for the word on each side
    "not_neighbours",
    "not_both",
    "outside",  # log of the highest probability of O among the span's words
    "weakest_logit",  # the lowest logit of a chosen tag, which is low for unfamiliar input
    "odds_over_0",  # how far the span's log odds pass each of these, so that the curve can bend
    "odds_over_2",
    "odds_over_4",
)
# Read from the text, in describe.py.
SURFACE_FEATURES = (
    "log_words",
    "log_characters",
    "log_pieces_per_word",
    "starts_lower",
    "capital_beside",
    "sentence_upper",
    "sentence_lower_share",
    "sentence_digit_share",
)
SEEN_FEATURE = "seen_in_training"


# The products let unfamiliar text flatten the curve, and not only lower it.
TRAIT_FEATURES = (*Traits._fields, "odds", "odds_by_familiarity", "odds_if_informal")
# Each label has a further weight for these. A model doubts ORG in chat far more than PER.
LABEL_FEATURES = ("familiarity", "informal", "odds", "capitals")


def stage_features(skipped: int) -> tuple[str, str]:
    """Name the bias and the slope for the spans of sentences that skipped so many stages."""
    return f"skipped_{skipped}", f"odds_if_skipped_{skipped}"


def log_softmax(logits: NDArray[np.float32], temperature: float = 1.0) -> NDArray[np.float64]:
    """Return log probabilities over the last axis."""
    scaled = logits.astype(np.float64) / temperature
    scaled -= scaled.max(axis=-1, keepdims=True)
    scaled -= np.log(np.exp(scaled).sum(axis=-1, keepdims=True))
    return scaled


def mention_hash(mention: str, label: str) -> str:
    """Hash a mention and its label, whatever its case and spaces."""
    key = f"{label}\t{''.join(mention.casefold().split())}"
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:12]


def span_features(
    candidates: Sequence[Candidate] | Candidates,
    temperature: float,
    seen: Collection[str] = (),
    usual_familiarity: float | None = None,
    early_stages: int = 0,
) -> dict[str, NDArray[np.float64]]:
    """Return each feature's values `[candidates]`, by name.

    Args:
        candidates: At least one.
        temperature: The one at which the logits are read.
        seen: Hashes of the training mentions. If there are any, SEEN_FEATURE is added.
        usual_familiarity: The mean in the calibration data. With one, the features are those of
            `span/2`, and else those of `span/1`.
        early_stages: How many stages before the last get `stage_features`. They need `span/2`.
    """
    candidates = Candidates.of(candidates)
    features = _score_features(candidates.evidence, temperature)
    features.update(zip(SURFACE_FEATURES, candidates.surface, strict=True))
    if usual_familiarity is not None:
        features.update(zip(Traits._fields, candidates.traits, strict=True))
        features["familiarity"] = features["familiarity"] - usual_familiarity
        # Counted from a probability of 0.95. Past 0.998, more says nothing.
        odds = np.minimum(plain_log_odds(features), 6) - 3
        features["odds"] = odds
        features["odds_by_familiarity"] = odds * features["familiarity"]
        features["odds_if_informal"] = odds * features["informal"]
    for skipped in range(1, early_stages + 1):
        bias, slope = stage_features(skipped)
        features[bias] = (candidates.skipped == skipped).astype(np.float64)
        features[slope] = features["odds"] * features[bias]
    if seen:
        mentions = zip(candidates.texts, candidates.labels, strict=True)
        known = [mention_hash(text, label) in seen for text, label in mentions]
        features[SEEN_FEATURE] = np.array(known, dtype=np.float64)
    return features


def _score_features(evidence: Evidence, temperature: float) -> dict[str, NDArray[np.float64]]:
    """Return the values of SCORE_FEATURES, in their order."""
    logits, tags, inside, starts, outside_tag = evidence
    chosen = np.arange(len(logits)), tags
    logs = log_softmax(logits, temperature)

    span = np.add.reduceat(np.where(inside, logs[chosen], 0), starts)
    neighbours = np.add.reduceat(np.where(inside, 0, logs[chosen]), starts)
    outside = np.maximum.reduceat(np.where(inside, logs[:, outside_tag], -np.inf), starts)
    weakest = np.minimum.reduceat(np.where(inside, logits[chosen], np.inf), starts)
    floor = math.log(_TINY)
    not_span = _log_complement(span)
    odds = span - not_span
    return {
        "span": span,
        "not_span": not_span,
        "neighbours": np.maximum(neighbours, floor),
        "not_neighbours": _log_complement(neighbours),
        "not_both": _log_complement(span + neighbours),
        "outside": np.maximum(outside, floor),
        "weakest_logit": weakest.astype(np.float64) / temperature,
        "odds_over_0": np.maximum(odds, 0),
        "odds_over_2": np.maximum(odds - 2, 0),
        "odds_over_4": np.maximum(odds - 4, 0),
    }


def plain_log_odds(features: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    """Return the log odds of the tag probabilities' product, which a span model corrects."""
    return features["span"] - features["not_span"]


def _log_complement(log_probability: NDArray[np.float64]) -> NDArray[np.float64]:
    complement: NDArray[np.float64] = np.log(np.maximum(-np.expm1(log_probability), _TINY))
    return complement
