"""From what the model found in a text to its masked form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from surespan.decoder import Query
from surespan.errors import check_choice
from surespan.redaction.encoded import ENCODED, encoded_spans
from surespan.redaction.marks import SURE, Mark, merged, recurrences
from surespan.redaction.styles import Redacted, Style, replaced, with_placeholders
from surespan.rules import Rules
from surespan.rules.rule_set import outside
from surespan.spans import Entity, RuleMatch, Span
from surespan.text.pieces import PieceTokenizer

# The start and end of each text in a join of several.
Parts = Sequence[tuple[int, int]]


@dataclass(frozen=True, kw_only=True)
class Redactor:
    """Masks the model's labels in `query`, and every match of the rules but those to `keep`.

    Its methods take what the model found in a text for `query`.
    """

    query: Query
    keep: frozenset[str]
    style: Style
    rules: Rules
    tokenizer: PieceTokenizer

    def __post_init__(self) -> None:
        check_choice("style", self.style, get_args(Style))

    def __call__(self, text: str, found: list[Entity]) -> Redacted:
        return replaced(text, self.replacements(text, found))

    def replacements(
        self, text: str, found: list[Entity], parts: Parts | None = None
    ) -> list[tuple[Span, str]]:
        """Pair each span to mask with its placeholder. Rules read each of the `parts` alone."""
        parts = [(0, len(text))] if parts is None else parts
        matches = [
            RuleMatch(match.text, match.label, start + match.start, start + match.end)
            for start, end in parts
            for match in self.rules.matches(text[start:end])
        ]
        marks = self.marks(text, found, matches)
        if ENCODED not in self.keep:
            for start, end in parts:
                for first, last in encoded_spans(text[start:end]):
                    marks.append(Mark(start + first, start + last, ENCODED, SURE))
        return with_placeholders(text, merged(text, marks), self.style)

    def marks(self, text: str, found: list[Entity], matches: Iterable[Entity] = ()) -> list[Mark]:
        """Mark the model's findings, the rules' `matches`, and each place where one recurs."""
        kept: list[tuple[int, int]] = []
        to_mask: list[Entity] = []
        for match in matches:
            if match.label in self.keep:
                kept.append((match.start, match.end))
            else:
                to_mask.append(match)
        to_mask += outside(text, kept, self._of_model(text, found))
        to_mask = self.rules.allowed(text, to_mask)
        again = outside(text, kept, list(recurrences(text, to_mask, self._is_common)))
        return [*map(Mark.of, to_mask), *self.rules.allowed(text, again)]

    def _of_model(self, text: str, found: list[Entity]) -> list[Entity]:
        """Select the labels to mask. No doubt about an entity that is kept masks it."""
        kept = [(entity.start, entity.end) for entity in found if entity.label in self.keep]
        return outside(text, kept, [e for e in found if e.label in self.query.doubtful])

    def _is_common(self, word: str) -> bool:
        return word.isalpha() and word.islower() and len(self.tokenizer.pieces(word)) == 1
