"""From what the model found in a text to its masked form."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from surespan.decoder import Query
from surespan.errors import check_choice
from surespan.redaction.encoded import ENCODED, encoded_spans
from surespan.redaction.marks import SURE, Mark, merged, recurrences
from surespan.redaction.styles import Redacted, Replacement, Style, replaced, with_placeholders
from surespan.rules import Rules
from surespan.rules.rule_set import outside
from surespan.spans import Entity, RuleMatch
from surespan.text.pieces import PieceTokenizer

# The start and end of each text in a join of several.
Parts = Sequence[tuple[int, int]]


@dataclass(frozen=True, kw_only=True)
class Redactor:
    """Masks the model's labels in `query`, and every match of the rules but those to `keep`.

    Args:
        query: What to ask the model. The methods take its answer for a text as `found`.
        keep: The labels to leave as they are, whoever finds them.
        style: What to write in the place of a span.
        rules: The user's rules, with the built-in detectors.
        tokenizer: The model's, whose vocabulary shows which words are everyday ones.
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
    ) -> list[Replacement]:
        """Pair each span to mask with its placeholder, in order.

        Args:
            text: One text, or a join of several that share their names and pseudonyms.
            found: What the model found in it.
            parts: Where each text of a join lies. The rules read each one alone.
        """
        if parts is None:
            parts = [(0, len(text))]
        matches = []
        encoded = []
        for offset, part_end in parts:
            part = text[offset:part_end]
            for match in self.rules.matches(part):
                start, end = offset + match.start, offset + match.end
                matches.append(RuleMatch(match.text, match.label, start, end))
            if ENCODED not in self.keep:
                for start, end in encoded_spans(part):
                    encoded.append(Mark(offset + start, offset + end, ENCODED, SURE))
        marks = self.marks(text, found, matches) + encoded
        return with_placeholders(text, merged(text, marks), self.style)

    def marks(self, text: str, found: list[Entity], matches: Iterable[Entity] = ()) -> list[Mark]:
        """Mark what is to be masked, and each place where it recurs. The marks may overlap.

        Args:
            text: One text.
            found: What the model found in it.
            matches: What the rules found in it.
        """
        kept_matches: list[tuple[int, int]] = []
        to_mask: list[Entity] = []
        for match in matches:
            if match.label in self.keep:
                kept_matches.append((match.start, match.end))
            else:
                to_mask.append(match)
        to_mask += outside(text, kept_matches, self._with_masked_labels(text, found))
        to_mask = self.rules.allowed(text, to_mask)

        repeats = list(recurrences(text, to_mask, self._is_common))
        repeats = self.rules.allowed(text, outside(text, kept_matches, repeats))
        return [Mark.of(entity) for entity in to_mask] + repeats

    def _with_masked_labels(self, text: str, found: list[Entity]) -> list[Entity]:
        """Select what to mask of the model's answer. No doubt about a kept entity masks it."""
        kept = []
        to_mask = []
        for entity in found:
            if entity.label in self.keep:
                kept.append((entity.start, entity.end))
            elif entity.label in self.query.doubtful:
                to_mask.append(entity)
        return outside(text, kept, to_mask)

    def _is_common(self, word: str) -> bool:
        return word.isalpha() and word.islower() and len(self.tokenizer.pieces(word)) == 1
