"""What the heads share: their interface, and which words can make up an entity."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, Protocol

import numpy as np
import regex
from numpy.typing import NDArray

from surespan.confidence import Candidate
from surespan.spans import Span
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
_SYMBOLS = {"fine": regex.compile(f"(?![®™]){_EMOJI}"), "treebank": regex.compile(_EMOJI)}

# Logits `[choices, classes]`, and the right class of each `[choices]`.
TemperatureTargets = tuple[NDArray[np.float32], NDArray[np.intp]]


class Head(Protocol):
    """Reads a model's outputs. A sentence's `logits` are those of its windows' words, in order."""

    def decode(
        self, text: str, sentence: Sentence, logits: NDArray[np.float32]
    ) -> Iterator[Candidate]:
        """The spans of one sentence, in order of position."""

    def familiarity(self, logits: NDArray[np.float32]) -> float:
        """How sure the model is of a sentence's other words, which falls on unfamiliar text."""

    def inexpressible(
        self, text: str, sentences: Sequence[Sentence], spans: Sequence[Span]
    ) -> list[Span]:
        """The gold spans that `decode` could not return, whatever the logits."""

    def temperature_targets(
        self,
        text: str,
        sentences: Sequence[Sentence],
        logits: Sequence[NDArray[np.float32]],
        spans: Sequence[Span],
        judged: Collection[str],
    ) -> Iterator[TemperatureTargets]:
        """Yield logits and gold classes that a temperature is fitted to, for `judged` labels."""

    def average(self, passes: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        """Logits from which `decode` gets the mean probabilities of several passes."""


@dataclass(frozen=True, slots=True)
class Place:
    """The words that a span touches, counted over the whole text, and whether it fits them."""

    span: Span
    first: int
    stop: int
    fits: bool


def sentence_borders(sentences: Sequence[Sentence]) -> list[int]:
    """The number of each sentence's first word, and then the number of words."""
    return [0, *accumulate(len(sentence.words) for sentence in sentences)]


def cell_borders(sentences: Sequence[Sentence]) -> list[int]:
    """As `sentence_borders`, with the first word of every other cell of a row as well."""
    lengths = (stop - first for sentence in sentences for first, stop in sentence.cells)
    return [0, *accumulate(lengths)]


def place_spans(
    text: str, sentences: Sequence[Sentence], spans: Sequence[Span], rule: WordRule
) -> Iterator[Place]:
    """Find the words of each span, in order of start and with outer spans before nested ones."""
    words = [word for sentence in sentences for word in sentence.words]
    starts, ends = [start for start, _ in words], [end for _, end in words]
    borders = cell_borders(sentences)
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
        fits = (
            first < stop
            and (starts[first], ends[stop - 1]) == (span.start, span.end)
            and bisect_right(borders, first) == bisect_right(borders, stop - 1)
            and is_nameable(text, span.start, span.end)
            and not barred_words(text, words[first:stop], rule)
        )
        yield Place(span, first, stop, fits)


def is_nameable(text: str, start: int, end: int) -> bool:
    """Whether a stretch can be an entity, which punctuation alone cannot."""
    return _NAMEABLE.search(text, start, end) is not None


def barred_words(text: str, words: Sequence[tuple[int, int]], rule: WordRule) -> list[int]:
    """The words that are never part of an entity."""
    symbol = _SYMBOLS[rule.partition("/")[0]]
    return [
        index
        for index, (start, end) in enumerate(words)
        if end - start > _LONGEST_WORD or symbol.match(text, start)
    ]
