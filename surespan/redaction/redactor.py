"""From what the model found in a text to its masked form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from surespan.decoder import Query
from surespan.errors import check_choice
from surespan.redaction.encoded import ENCODED, encoded_spans
from surespan.redaction.marks import SURE, Mark, merged
from surespan.redaction.readable import (
    Stretch,
    between_delimiters,
    no_names,
    placeholders,
    with_json_number,
)
from surespan.redaction.recurring import Recurrences, is_everyday
from surespan.redaction.styles import (
    MASK,
    Redacted,
    Replacement,
    Style,
    replaced,
    with_placeholders,
)
from surespan.rules import Rules
from surespan.rules.rule_set import outside
from surespan.spans import Entity, RuleMatch, Span
from surespan.text.pieces import PieceTokenizer

_SERIOUS_DOUBT = 0.3
# From here on, "Thu" is a person and no weekday.
_NEARLY_SURE = 0.7

# The start and end of each text in a join of several, and the name of its field.
Parts = Sequence[tuple[int, int, str]]


@dataclass(frozen=True, kw_only=True)
class Redactor:
    """Masks the model's labels in `query`, and every match of the rules but those to `keep`.

    Args:
        query: What to ask the model. The methods take its answer for a text as `found`.
        keep: The labels to leave as they are, whoever finds them.
        style: What to write in the place of a span.
        rules: The user's rules, with the built-in detectors.
        labels: All that the model or a rule can find. Their placeholders are not masked again.
        tokenizer: The model's, whose vocabulary shows which words are everyday ones.
        spares_harmless_words: Whether a greeting or an everyday word needs more than a doubt.
    """

    query: Query
    keep: frozenset[str]
    style: Style
    rules: Rules
    labels: frozenset[str]
    tokenizer: PieceTokenizer
    spares_harmless_words: bool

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
            parts = [(0, len(text), "")]
        matches = []
        encoded = []
        for offset, part_end, field in parts:
            part = text[offset:part_end]
            for match in self.rules.matches(part, field):
                start, end = offset + match.start, offset + match.end
                matches.append(RuleMatch(match.text, match.label, start, end))
            if ENCODED not in self.keep:
                for start, end in encoded_spans(part):
                    encoded.append(Mark(offset + start, offset + end, ENCODED, SURE))
        marks = encoded + self.marks(text, found, matches)
        replacements = with_placeholders(text, merged(text, marks), self.style)
        return list(self._keeping_the_form(text, replacements))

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
        masked_before = placeholders(text, {*self.labels, MASK.strip("[]")})
        to_mask = outside(text, masked_before, to_mask)
        spared = kept_matches + masked_before
        by_model = outside(text, spared, self._with_masked_labels(text, found))
        if self.spares_harmless_words:
            spared += no_names(text)
            by_model = self._without_idle_doubts(text, spared, by_model)
        to_mask += by_model
        to_mask = self.rules.allowed(text, to_mask)

        repeats = list(Recurrences(self.tokenizer)(text, to_mask))
        repeats = self.rules.allowed(text, outside(text, spared, repeats))
        return [mark.with_title(text) for mark in [*map(Mark.of, to_mask), *repeats]]

    def _keeping_the_form(self, text: str, whole: list[Replacement]) -> Iterator[Replacement]:
        """Leave each delimiter, so that JSON still parses and a row keeps its cells."""
        # A user's pattern means all that it matches.
        uncut = {ENCODED, *(pattern.label for pattern in self.rules.written.patterns)}
        reached = 0
        for span, placeholder in whole:
            stretches = [(span.start, span.end)]
            if span.label not in uncut:
                is_secret = span.label == "SECRET"
                stretches = list(between_delimiters(text, *stretches[0], is_secret=is_secret))
            for stretch in stretches:
                start, end, quote = with_json_number(text, *stretch)
                # Two stretches may lie in one number.
                if end <= reached:
                    continue
                reached = end
                yield Span(start, end, span.label), f"{quote}{placeholder}{quote}"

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

    def _without_idle_doubts(
        self, text: str, harmless: list[Stretch], found: list[Entity]
    ) -> list[Entity]:
        """Drop what is unsure in a harmless stretch, and doubts that a lone word is MISC."""
        elsewhere = set(outside(text, harmless, found))
        beside_entities = set()
        for entity in found:
            if not entity.near_miss:
                beside_entities.update([entity.start - 1, entity.start, entity.end, entity.end + 1])
        serious = []
        for entity in found:
            if entity not in elsewhere and entity.confidence < _NEARLY_SURE:
                continue
            is_slight = entity.near_miss and entity.confidence < _SERIOUS_DOUBT
            is_lone = beside_entities.isdisjoint([entity.start, entity.end])
            is_idle = is_slight and is_lone and entity.label == "MISC"
            if not (is_idle and is_everyday(entity.text, self.tokenizer)):
                serious.append(entity)
        return serious
