"""What the heads share: their interface, and which words can make up an entity."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple, Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from surespan.confidence.candidates import Decoded
from surespan.spans import Span
from surespan.text.batch import Indices, Mask, WordBatch, WordTests
from surespan.text.encoder import Sentence
from surespan.text.words import WordRule

HeadName = Literal["tagger", "mrc"]

# The target of a word that takes no part in a loss; the value is PyTorch's convention.
IGNORED = -100

_NAMEABLE = regex.compile(r"[^\p{P}\p{Sm}\p{Sk}\p{M}\p{C}\s]")
# Many vocabularies give an emoji or a huge word the same unknown piece as a foreign name.
_EMOJI = r"(?!\p{L})[\p{Extended_Pictographic}\p{Regional_Indicator}]"
_LONGEST_WORD = 100
# Unicode counts these two signs as emoji. A model trained here may have learnt them as parts of
# product names; a checkpoint trained on treebank words has seldom met one.
_SYMBOLS = {
    # Or a literal "\n", which is a word of its own from version 3 on.
    "fine": regex.compile(rf"(?![®™]){_EMOJI}|\\[nrt]"),
    "treebank": regex.compile(_EMOJI),
}
_BARRED = {
    kind: WordTests(lambda word: len(word) > _LONGEST_WORD, symbol.match)
    for kind, symbol in _SYMBOLS.items()
}

# Logits `[choices, classes]`, and the right class of each `[choices]`.
TemperatureTargets = tuple[NDArray[np.float32], NDArray[np.intp]]


class Likely(NamedTuple):
    """Spans of a batch's words in no order, each with its label and the head's own probability."""

    first: Indices
    stop: Indices
    labels: NDArray[np.str_]
    probability: NDArray[np.float64]

    @classmethod
    def of(cls, parts: Iterable[tuple[str, Indices, Indices, NDArray[np.float64]]]) -> "Likely":
        """Join at least one part, each of which has a label and its spans."""
        labels, first, stop, probability = zip(*parts, strict=True)
        named = np.repeat(labels, list(map(len, first)))
        return cls(np.concatenate(first), np.concatenate(stop), named, np.concatenate(probability))

    def where(self, chosen: Mask | Indices) -> "Likely":
        first, stop, labels, probability = self
        return Likely(first[chosen], stop[chosen], labels[chosen], probability[chosen])


class Head(Protocol):
    """Reads a model's outputs. A sentence's `logits` are those of its windows' words, in order."""

    def decode(self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]) -> Decoded | None:
        """Return the spans of a batch in order of position, or None if it has none.

        Args:
            batch: The words of the sentences.
            logits: For each sentence of the batch, `[words, outputs]`.
        """

    def likely_spans(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        temperature: float,
        lowest: float,
    ) -> Likely:
        """Return every likely span, whether it is decoded or not.

        Args:
            batch, logits: As for `decode`.
            temperature: What the logits are divided by.
            lowest: The least probability of a span that is returned.
        """

    def likely_words(
        self,
        batch: WordBatch,
        logits: Sequence[NDArray[np.float32]],
        labels: Sequence[str],
        temperature: float,
        lowest: float,
    ) -> Likely:
        """Return every word that is likely to be part of an entity.

        Args:
            batch, logits: As for `decode`.
            labels: The labels that count.
            temperature: What the logits are divided by.
            lowest: The least probability of a word that is returned.
        """

    def familiarity(
        self, batch: WordBatch, logits: Sequence[NDArray[np.float32]]
    ) -> NDArray[np.float64]:
        """How sure the model is of each sentence's other words, which falls on unfamiliar text."""

    def inexpressible(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> list[Span]:
        """Return the gold spans that `decode` could not give, whatever the logits."""

    def temperature_targets(
        self,
        text: str,
        sentences: Sequence[Sentence],
        logits: Sequence[NDArray[np.float32]],
        spans: Sequence[Span],
        judged: Collection[str],
    ) -> Iterator[TemperatureTargets]:
        """Yield the logits and gold classes that a temperature is fitted to.

        Args:
            text, sentences: One text, and the sentences that it was cut into.
            logits: For each sentence, `[words, outputs]`.
            spans: The text's gold spans.
            judged: The labels that the corpus annotates.
        """

    def average(self, passes: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        """Return logits from which `decode` gets the mean probabilities of several passes."""


@dataclass(frozen=True, slots=True)
class Place:
    """The words that a span touches, counted over the whole text, and whether it fits them."""

    span: Span
    first: int
    stop: int
    fits: bool


def sentence_borders(sentences: Sequence[Sentence]) -> list[int]:
    """The number of each sentence's first word, and then the number of words."""
    return [0, *accumulate(len(sentence.starts) for sentence in sentences)]


def cell_borders(sentences: Sequence[Sentence]) -> list[int]:
    """As `sentence_borders`, with the first word of every other cell of a row as well."""
    borders = [0]
    for sentence in sentences:
        for first, stop in sentence.cells:
            borders.append(borders[-1] + stop - first)
    return borders


def place_spans(
    text: str, sentences: Sequence[Sentence], spans: Sequence[Span], rule: WordRule
) -> Iterator[Place]:
    """Find the words of each span, in order of start and with outer spans before nested ones.

    Args:
        text, sentences: One text, and the sentences that it was cut into.
        spans: The text's gold spans.
        rule: The word rule that cut it, which decides what can never be in an entity.
    """
    starts: list[int] = []
    written: list[str] = []
    for sentence in sentences:
        starts += sentence.starts
        written += sentence.written
    ends = [start + len(word) for start, word in zip(starts, written, strict=True)]
    borders = cell_borders(sentences)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        first = bisect_right(ends, span.start)
        stop = bisect_left(starts, span.end)
        fits = (
            first < stop
            and (starts[first], ends[stop - 1]) == (span.start, span.end)
            and bisect_right(borders, first) == bisect_right(borders, stop - 1)
            and is_nameable(text, span.start, span.end)
            and not barred_words(written[first:stop], rule).any()
        )
        yield Place(span, first, stop, fits)


def is_nameable(text: str, start: int, end: int) -> bool:
    """Whether a stretch can be an entity, which punctuation alone cannot."""
    return _NAMEABLE.search(text, start, end) is not None


def barred_words(written: Sequence[str], rule: WordRule) -> Mask:
    """Whether each word can never be part of an entity."""
    too_long, is_symbol = _BARRED[rule.partition("/")[0]](written)
    return np.asarray(too_long | is_symbol)


def are_nameable(batch: WordBatch, first: list[int], stop: list[int]) -> list[bool]:
    """`is_nameable` for spans of a batch's words."""
    nameable = []
    for first_word, stop_word in zip(first, stop, strict=True):
        if batch.written[first_word][0].isalpha():
            nameable.append(True)
            continue
        text = batch.texts[batch.sentence_of[first_word]]
        [end] = batch.ends([stop_word - 1])
        nameable.append(is_nameable(text, batch.starts[first_word], end))
    return nameable
