"""Text with character spans. Offsets are code points, and the end is excluded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

# What other programs count offsets in.
Offsets = Literal["codepoint", "utf16", "utf8"]
# The codec, and the bytes in one of its units.
_CODECS = {"codepoint": ("utf-32-le", 4), "utf16": ("utf-16-le", 2), "utf8": ("utf-8", 1)}


@dataclass(frozen=True, order=True, slots=True)
class Span:
    """A labelled stretch of a text."""

    start: int
    end: int
    label: str

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


@dataclass(frozen=True, slots=True)
class Entity:
    """A predicted span, with the probability that its label and both boundaries are right."""

    text: str
    label: str
    start: Annotated[int, Field(ge=0)]
    end: Annotated[int, Field(gt=0, description="Excluded.")]
    confidence: Annotated[float, Field(ge=0, le=1)]

    near_miss: ClassVar[bool] = False
    source: ClassVar[Literal["model", "rule"]] = "model"

    @classmethod
    def in_text(cls, text: str, label: str, start: int, end: int, *rest: Any) -> Self:
        """Make the entity that lies in `text`, from the values of `without_text`."""
        return cls(text[start:end], label, start, end, *rest)

    @property
    def span(self) -> Span:
        return Span(self.start, self.end, self.label)

    def as_dict(self, *, with_source: bool = False) -> dict[str, Any]:
        """Return the fields as every reply and output file has them.

        Args:
            with_source: Whether a model's entity has `source` too, as it does beside rules.
        """
        fields = {name: getattr(self, name) for name in Entity.__slots__}
        if self.near_miss:
            fields["near_miss"] = True
        if with_source or self.source == "rule":
            fields["source"] = self.source
        return fields

    def without_text(self) -> list[Any]:
        """List the values of the fields after `text`, for a file that must hold no text."""
        return [getattr(self, name) for name in Entity.__slots__[1:]]


@dataclass(frozen=True, slots=True)
class NearMiss(Entity):
    """A span that the best decoding left out. It may overlap others."""

    near_miss: ClassVar[bool] = True


@dataclass(frozen=True, slots=True)
class RuleMatch(Entity):
    """What a rule found. It has no confidence, as nothing has measured how often that is right."""

    confidence: None = None  # type: ignore[assignment]

    source: ClassVar[Literal["model", "rule"]] = "rule"


@dataclass(frozen=True, slots=True)
class Example:
    """A text and its gold spans, in order. Examples from one source share a `document`."""

    text: str
    entities: tuple[Span, ...] = ()
    document: str | None = None
    # The record's other plain values, such as a genre, as text.
    fields: Mapping[str, str] = field(default_factory=dict, compare=False)

    def overlapping(self) -> Iterator[Span]:
        """Yield the entities that overlap an earlier one."""
        reached = 0
        for span in sorted(self.entities):
            if span.start < reached:
                yield span
            reached = max(reached, span.end)


def length_in(unit: Offsets, text: str) -> int:
    """Measure a text in a unit. A lone surrogate is as wide as the U+FFFD that would replace it."""
    codec, width = _CODECS[unit]
    return len(text.encode(codec, "surrogatepass")) // width
