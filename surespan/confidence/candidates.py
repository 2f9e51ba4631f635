"""Decoded spans before they have a confidence: one at a time, and a batch of them as arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    a word on each side; `inside` `[words]` marks those in the span. `outside` is the tag id of O.
    `skipped` counts the stages that come after the one which answered its sentence.
    """

    span: Span
    text: str
    logits: NDArray[np.float32]
    tags: NDArray[np.intp]
    inside: NDArray[np.bool_]
    outside: int
    surface: tuple[float, ...]
    traits: Traits = field(default_factory=Traits)
    skipped: int = 0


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
    skipped: NDArray[np.intp]

    @classmethod
    def of(cls, candidates: "Sequence[Candidate] | Self") -> Self:
        """Join single candidates into arrays. Those that are joined already stay as they are."""
        if isinstance(candidates, Candidates):
            return candidates
        starts, ends, labels, texts = [], [], [], []
        logits, tags, inside, surface, traits = [], [], [], [], []
        for candidate in candidates:
            starts.append(candidate.span.start)
            ends.append(candidate.span.end)
            labels.append(candidate.span.label)
            texts.append(candidate.text)
            logits.append(candidate.logits)
            tags.append(candidate.tags)
            inside.append(candidate.inside)
            surface.append(candidate.surface)
            traits.append(candidate.traits)
        sizes = np.array([len(of_candidate) for of_candidate in tags])
        evidence = Evidence(
            logits=np.concatenate(logits),
            tags=np.concatenate(tags),
            inside=np.concatenate(inside),
            starts=sizes.cumsum() - sizes,
            outside=candidates[0].outside,
        )
        return cls(
            starts=starts,
            ends=ends,
            labels=labels,
            texts=texts,
            evidence=evidence,
            surface=np.array(surface, dtype=np.float64).T,
            traits=np.array(traits, dtype=np.float64).T,
            skipped=np.array([candidate.skipped for candidate in candidates], dtype=np.intp),
        )

    def reading_only(self, outputs: Mapping[str, int]) -> Self:
        """Rule out, for the spans of some labels, each tag past so many outputs but the chosen."""
        if not outputs:
            return self
        logits, tags, _, starts, _ = self.evidence
        columns = np.arange(logits.shape[1])
        of_span = [outputs.get(label, len(columns)) for label in self.labels]
        of_word = np.repeat(of_span, np.diff(starts, append=len(tags)))
        is_read = (columns < of_word[:, None]) | (columns == tags[:, None])
        read = np.where(is_read, logits, np.float32("-inf"))
        return replace(self, evidence=self.evidence._replace(logits=read))

    def __iter__(self) -> Iterator[Candidate]:
        evidence = self.evidence
        borders = [*evidence.starts.tolist(), len(evidence.tags)]
        surface = self.surface.T.tolist()
        traits = self.traits.T.tolist()
        for index, text in enumerate(self.texts):
            words = slice(borders[index], borders[index + 1])
            yield Candidate(
                span=Span(self.starts[index], self.ends[index], self.labels[index]),
                text=text,
                logits=evidence.logits[words],
                tags=evidence.tags[words],
                inside=evidence.inside[words],
                outside=evidence.outside,
                surface=tuple(surface[index]),
                traits=Traits(*traits[index]),
                skipped=int(self.skipped[index]),
            )
