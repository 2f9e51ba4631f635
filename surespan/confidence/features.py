"""What a span's confidence is worked out from.

Stored weights refer to the score and surface features as `span/1`, and to those with the traits as
`span/2`, so a change to any of them is a new version.
"""

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surespan.spans import Span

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
# Read from the text.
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


class Traits(NamedTuple):
    """What a span's sentence and the other mentions in its text say of it."""

    # The head's measure for the sentence. As a feature, it is counted from the usual value.
    familiarity: float = 0.0
    # Whether the sentence has signs of mail or chat.
    informal: float = 0.0
    # The share of the span's words whose case was restored, and that the model read in lower case.
    recased_share: float = 0.0
    lower_share: float = 0.0
    capitals: float = 0.0
    # Of the entities in the text with the same words, those with this label and with another.
    log_agreeing: float = 0.0
    disagreeing_share: float = 0.0


# The products let unfamiliar text flatten the curve, and not only lower it.
TRAIT_FEATURES = (*Traits._fields, "odds", "odds_by_familiarity", "odds_if_informal")
# Each label has a further weight for these. A model doubts ORG in chat far more than PER.
LABEL_FEATURES = ("familiarity", "informal", "odds", "capitals")


@dataclass(frozen=True, slots=True)
class Candidate:
    """A decoded span before it has a confidence.

    `logits` `[words, tags]` and `tags` `[words]` cover the span and, where the sentence has one,
    a word on each side; `inside` `[words]` marks the span's own. `outside` is the tag id of O.
    """

    span: Span
    text: str
    logits: NDArray[np.float32]
    tags: NDArray[np.intp]
    inside: NDArray[np.bool_]
    outside: int
    surface: tuple[float, ...]
    traits: Traits = field(default_factory=Traits)


def log_softmax(logits: NDArray[np.float32], temperature: float = 1.0) -> NDArray[np.float64]:
    """Log probabilities over the last axis."""
    scaled = logits.astype(np.float64) / temperature
    scaled -= scaled.max(axis=-1, keepdims=True)
    scaled -= np.log(np.exp(scaled).sum(axis=-1, keepdims=True))
    return scaled


def surfaces(
    words: Sequence[str], piece_counts: Sequence[int], spans: Sequence[tuple[int, int]]
) -> Iterator[tuple[float, ...]]:
    """SURFACE_FEATURES for each (first word, last word + 1) of one sentence."""
    sentence = (
        "".join(words).isupper(),
        sum(word[0].islower() for word in words) / len(words),
        sum(word[0].isdigit() for word in words) / len(words),
    )
    for first, stop in spans:
        # A sentence's first word has a capital in any case.
        beside = [*words[max(first - 1, 1) : first], *words[stop : stop + 1]]
        yield (
            math.log(stop - first),
            math.log(sum(map(len, words[first:stop]))),
            math.log(sum(piece_counts[first:stop]) / (stop - first)),
            words[first][0].islower(),
            any(word[0].isupper() for word in beside),
            *sentence,
        )


def mention_hash(mention: str, label: str) -> str:
    key = f"{label}\t{''.join(mention.casefold().split())}"
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()[:12]


def span_features(
    candidates: Sequence[Candidate],
    temperature: float,
    seen: Collection[str] = (),
    usual_familiarity: float | None = None,
) -> dict[str, NDArray[np.float64]]:
    """Each feature's values `[candidates]`, for at least one candidate.

    They are those of `span/2` if there is a `usual_familiarity`.
    """
    starts = np.cumsum([0, *(len(candidate.tags) for candidate in candidates[:-1])])
    logits = np.concatenate([candidate.logits for candidate in candidates])
    inside = np.concatenate([candidate.inside for candidate in candidates])
    chosen = np.arange(len(logits)), np.concatenate([candidate.tags for candidate in candidates])
    logs = log_softmax(logits, temperature)

    span = np.add.reduceat(np.where(inside, logs[chosen], 0), starts)
    neighbours = np.add.reduceat(np.where(inside, 0, logs[chosen]), starts)
    outside = np.maximum.reduceat(np.where(inside, logs[:, candidates[0].outside], -np.inf), starts)
    weakest = np.minimum.reduceat(np.where(inside, logits[chosen], np.inf), starts)
    floor = math.log(_TINY)
    not_span = _log_complement(span)
    scores = (
        span,
        not_span,
        np.maximum(neighbours, floor),
        _log_complement(neighbours),
        _log_complement(span + neighbours),
        np.maximum(outside, floor),
        weakest.astype(np.float64) / temperature,
        *(np.maximum(span - not_span - bend, 0) for bend in (0, 2, 4)),
    )
    surface = np.array([candidate.surface for candidate in candidates], dtype=np.float64).T
    features = dict(zip(SCORE_FEATURES + SURFACE_FEATURES, (*scores, *surface), strict=True))
    if usual_familiarity is not None:
        traits = np.array([candidate.traits for candidate in candidates], dtype=np.float64).T
        features |= zip(Traits._fields, traits, strict=True)
        features["familiarity"] -= usual_familiarity
        # Counted from a probability of 0.95. Past 0.998, more says nothing.
        features["odds"] = odds = np.minimum(plain_log_odds(features), 6) - 3
        features["odds_by_familiarity"] = odds * features["familiarity"]
        features["odds_if_informal"] = odds * features["informal"]
    if seen:
        known = [mention_hash(c.text, c.span.label) in seen for c in candidates]
        features[SEEN_FEATURE] = np.array(known, dtype=np.float64)
    return features


def plain_log_odds(features: dict[str, NDArray[np.float64]]) -> NDArray[np.float64]:
    """The log odds of the product of the tag probabilities, which a span model corrects."""
    return features["span"] - features["not_span"]


def _log_complement(log_probability: NDArray[np.float64]) -> NDArray[np.float64]:
    complement: NDArray[np.float64] = np.log(np.maximum(-np.expm1(log_probability), _TINY))
    return complement
