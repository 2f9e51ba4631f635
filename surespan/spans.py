"""Text with character spans. Offsets are code points, and the end is excluded."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """A labelled stretch of a text."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Entity:
    """A predicted span, with the probability that its label and both boundaries are right."""

    text: str
    label: str
    start: int
    end: int
    confidence: float

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.label)


@dataclass(frozen=True, slots=True)
class Example:
    """A text and its gold spans, in order. Examples from one source share a `document`."""

    text: str
    entities: tuple[Span, ...] = ()
    document: str | None = None
    # The record's other plain values, such as a genre, as text.
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)
