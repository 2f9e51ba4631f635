"""What is written in the place of a redaction."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from surespan.redaction.marks import Masked
from surespan.redaction.pseudonyms import identities
from surespan.spans import Span

Style = Literal["label", "mask", "pseudonym"]
# A span, and the placeholder that is written in its place.
Replacement = tuple[Span, str]

MASK = "[REDACTED]"
_PSEUDONYM = re.compile(r"\[[^\[\]\s]+_[0-9]+\]")


@dataclass(frozen=True)
class Redacted:
    """A masked text, and what was taken out of it, in the original's offsets and in order."""

    text: str
    redactions: list[Span]

    def as_dict(self) -> dict[str, Any]:
        """Return the fields as a reply or a row has them."""
        return {"text": self.text, "redactions": [asdict(span) for span in self.redactions]}


def with_placeholders(text: str, masked: Sequence[Masked], style: Style) -> list[Replacement]:
    """Pair each span with what is written in its place.

    Args:
        text: The text that the spans are in.
        masked: The spans, in order, each with the name in it.
        style: "label" writes [PER], "mask" [REDACTED], and "pseudonym" [PER_1].
    """
    if style == "pseudonym":
        return _with_pseudonyms(text, masked)
    if style == "mask":
        return [(span, MASK) for span, _ in masked]
    return [(span, f"[{span.label}]") for span, _ in masked]


def replaced(text: str, replacements: Sequence[Replacement]) -> Redacted:
    """Replace spans of a text, which are in order and do not overlap."""
    parts = []
    spans = []
    reached = 0
    for span, placeholder in replacements:
        parts += [text[reached : span.start], placeholder]
        spans.append(span)
        reached = span.end
    parts.append(text[reached:])
    return Redacted("".join(parts), spans)


def _with_pseudonyms(text: str, masked: Sequence[Masked]) -> list[Replacement]:
    """Number the people and things of each label."""
    # A text that was masked before has some already.
    taken = set(_PSEUDONYM.findall(text))
    last_number: Counter[str] = Counter()
    pseudonyms: dict[tuple[str, Hashable], str] = {}
    replacements = []
    for (span, _), identity in zip(masked, identities(text, masked), strict=True):
        key = span.label, identity
        while key not in pseudonyms:
            last_number[span.label] += 1
            pseudonym = f"[{span.label}_{last_number[span.label]}]"
            if pseudonym not in taken:
                pseudonyms[key] = pseudonym
        replacements.append((span, pseudonyms[key]))
    return replacements
