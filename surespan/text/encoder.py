"""The whole way from a text to a model's inputs, shared by training and inference."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from surespan.text.pieces import PieceTokenizer
from surespan.text.sentences import SentenceRule, split_sentences
from surespan.text.windows import WindowShape, plan_windows
from surespan.text.words import WordRule, split_words


@dataclass(frozen=True, slots=True)
class Window:
    """One row of model input. `positions[i]` is where the first piece of `words[i]` stands."""

    pieces: list[int]
    words: range
    positions: list[int]


@dataclass(frozen=True, slots=True)
class Sentence:
    """Each word's (start, end) in the whole text, and windows that tag each word once, in order."""

    words: list[tuple[int, int]]
    piece_counts: list[int]
    windows: list[Window]


@dataclass(frozen=True, kw_only=True)
class Encoder:
    tokenizer: PieceTokenizer
    sentence_rule: SentenceRule
    word_rule: WordRule
    window: WindowShape

    def encode(self, text: str) -> list[Sentence]:
        """The sentences that hold a word."""
        sentences = (
            self._sentence(text[start:end], start)
            for start, end in split_sentences(text, self.sentence_rule)
        )
        return [sentence for sentence in sentences if sentence.words]

    def _sentence(self, sentence: str, offset: int) -> Sentence:
        words: list[tuple[int, int]] = []
        first_pieces: list[int] = []
        pieces: list[int] = []
        for start, end, word_pieces in self._words(sentence):
            words.append((offset + start, offset + end))
            first_pieces.append(len(pieces))
            pieces += word_pieces

        opening, closing = self.tokenizer.opening, self.tokenizer.closing
        room = self.window.size - len(opening) - len(closing)
        windows = [
            Window(
                [*opening, *pieces[cut.pieces.start : cut.pieces.stop], *closing],
                cut.words,
                [first_pieces[word] - cut.pieces.start + len(opening) for word in cut.words],
            )
            for cut in plan_windows(
                first_pieces, len(pieces), room=room, overlap=self.window.overlap
            )
        ]
        counts = [stop - first for first, stop in pairwise([*first_pieces, len(pieces)])]
        return Sentence(words, counts, windows)

    def _words(self, sentence: str) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        for word in split_words(sentence, self.word_rule):
            written = sentence[word.start : word.end]
            if word.unspaced:
                for part in self.tokenizer.divide(written):
                    yield word.start + part.start, word.start + part.end, part.pieces
            else:
                yield word.start, word.end, self.tokenizer.pieces(written)
