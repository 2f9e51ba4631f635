"""Decoded spans before they have a confidence: one at a time, and a batch of them as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from surespan.spans import Span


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


class Evidence(NamedTuple):
    """The `logits`, `tags` and `inside` of many candidates, joined. Each begins at its `starts`."""

    logits: NDArray[np.float32]
    tags: NDArray[np.intp]
    inside: NDArray[np.bool_]
    starts: NDArray[np.intp]
    outside: int


class Decoded(NamedTuple):
    """What a head finds in a batch: each span's first word, last word + 1 and label, in order."""

    first: NDArray[np.intp]
    stop: NDArray[np.intp]
    labels: list[str]
    evidence: Evidence


@dataclass(frozen=True)
class Candidates:
    """At least one candidate, field by field. `surface` and `traits` are `[features, spans]`."""

    starts: list[int]
    ends: list[int]
    labels: list[str]
    texts: list[str]
    evidence: Evidence
    surface: NDArray[np.float64]
    traits: NDArray[np.float64]

    @classmethod
    def of(cls, candidates: "Sequence[Candidate] | Self") -> Self:
        if isinstance(candidates, Candidates):
            return candidates
        evidence = Evidence(
            logits=np.concatenate([own.logits for own in candidates]),
            tags=np.concatenate([own.tags for own in candidates]),
            inside=np.concatenate([own.inside for own in candidates]),
            starts=np.cumsum([0, *(len(own.tags) for own in candidates[:-1])]),
            outside=candidates[0].outside,
        )
        return cls(
            starts=[own.span.start for own in candidates],
            ends=[own.span.end for own in candidates],
            labels=[own.span.label for own in candidates],
            texts=[own.text for own in candidates],
            evidence=evidence,
            surface=np.array([own.surface for own in candidates], dtype=np.float64).T,
            traits=np.array([own.traits for own in candidates], dtype=np.float64).T,
        )

    def __iter__(self) -> Iterator[Candidate]:
        logits, tags, inside, starts, outside = self.evidence
        borders = [*starts.tolist(), len(tags)]
        surface, traits = self.surface.T.tolist(), self.traits.T.tolist()
        for index, span in enumerate(map(Span, self.starts, self.ends, self.labels)):
            own = slice(borders[index], borders[index + 1])
            described = tuple(surface[index]), Traits(*traits[index])
            yield Candidate(
                span, self.texts[index], logits[own], tags[own], inside[own], outside, *described
            )
