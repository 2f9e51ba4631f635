"""The words of many sentences in one row, so that what follows the model can work on arrays."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from surespan.text.encoder import Sentence
from surespan.text.memo import Memo

# In characters. The mentions in one part of a text inform each other, and those of two do not.
PART = 100_000

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


class WordTests:
    """Several tests of a word, which are run once for each distinct word."""

    def __init__(self, *tests: Callable[[str], object]) -> None:
        self._count = len(tests)
        self._memo = Memo(lambda word: bytes([bool(test(word)) for test in tests]))

    def __call__(self, words: Iterable[str]) -> Mask:
        """Return `[tests, words]`."""
        joined = b"".join(map(self._memo.__getitem__, words))
        return np.frombuffer(joined, dtype=np.bool_).reshape(-1, self._count).T


class WordBatch:
    """Sentences of several texts. Words and sentences are numbered through the whole batch.

    Args:
        texts: Each text, with the sentences that the encoder cut it into.
    """

    def __init__(self, texts: Sequence[tuple[str, Sequence[Sentence]]]) -> None:
        self.sentences: list[Sentence] = []
        # For each sentence: its text, that text's number, and its part of that text.
        self.texts: list[str] = []
        self.text_numbers: list[int] = []
        self.parts: list[tuple[int, int]] = []
        # For each word: its start, and how it is written and tokenised.
        self.starts: list[int] = []
        self.written: list[str] = []
        self.spellings: list[str] = []
        piece_counts: list[int] = []
        recased: list[bool] = []
        sizes = []
        cell_starts = []
        for number, (text, sentences) in enumerate(texts):
            self.sentences += sentences
            for sentence in sentences:
                self.texts.append(text)
                self.text_numbers.append(number)
                self.parts.append((number, part_number(sentence)))
                sizes.append(len(sentence.starts))
                for border in sentence.borders:
                    cell_starts.append(len(self.starts) + border)
                self.starts += sentence.starts
                self.written += sentence.written
                self.spellings += sentence.spellings
                piece_counts += sentence.piece_counts
                recased += sentence.recased

        # For each sentence: its number of words, and the number of its first word.
        self.sizes = np.array(sizes, dtype=np.intp)
        self.firsts: Indices = self.sizes.cumsum() - self.sizes
        self.sentence_of = np.arange(len(sizes)).repeat(self.sizes)
        self.piece_counts = np.fromiter(piece_counts, np.intp, len(piece_counts))
        self.recased = np.frombuffer(bytes(recased), dtype=np.bool_)
        # Whether a word is the first of a sentence or a cell, which no entity goes on into.
        self.opens_cell = np.zeros(len(self.starts), dtype=np.bool_)
        self.opens_cell[self.firsts] = True
        if cell_starts:
            self.opens_cell[cell_starts] = True

    def ends(self, words: Iterable[int]) -> list[int]:
        """Return the offset at which each of these words ends in its text."""
        return [self.starts[word] + len(self.written[word]) for word in words]

    def by_sentence(self, values: NDArray[np.generic]) -> NDArray[np.float64]:
        """Sum `[..., words]` over each sentence."""
        return np.add.reduceat(values, self.firsts, axis=-1, dtype=np.float64)


def part_number(sentence: Sentence) -> int:
    return sentence.starts[0] // PART


def marked(mask: Mask) -> Indices:
    """As `np.flatnonzero`, whose wrappers take several times as long on one sentence."""
    return mask.nonzero()[0]


def ranges(first: Indices, stop: Indices) -> tuple[Indices, Indices]:
    """Join each `range(first, stop)`. Return the numbers, and where each range starts in them."""
    sizes = stop - first
    starts = sizes.cumsum() - sizes
    return (first - starts).repeat(sizes) + np.arange(sizes.sum()), starts
