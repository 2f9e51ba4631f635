"""The whole way from a text to a model's inputs, shared by training and inference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from surespan.errors import InputError
from surespan.text.pieces import PieceTokenizer
from surespan.text.sentences import SentenceRule, split_sentences
from surespan.text.windows import WindowShape, plan_windows
from surespan.text.words import WordRule, split_words

# A word's start and end in the whole text, and its pieces.
PiecedWord = tuple[int, int, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Window:
    """One row of model input. `positions[i]` is where the first piece of `words[i]` stands."""

    pieces: list[int]
    words: range
    positions: list[int]


@dataclass(frozen=True, slots=True)
class Sentence:
    """Each word's (start, end) in the whole text, and windows that tag each word once, in order.

    With questions, the windows do that for the first question, then for the second, and so on.
    """

    words: list[tuple[int, int]]
    piece_counts: list[int]
    windows: list[Window]


@dataclass(frozen=True, kw_only=True)
class Encoder:
    tokenizer: PieceTokenizer
    sentence_rule: SentenceRule
    word_rule: WordRule
    window: WindowShape
    # By label, for a head that reads the text once after each.
    questions: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def openings(self) -> list[tuple[int, ...]]:
        """The pieces before the text in a window, for each question if there are any."""
        opening, closing = self.tokenizer.opening, self.tokenizer.closing
        labels: dict[tuple[int, ...], str] = {}
        for label, question in self.questions.items():
            asked = [piece for *_, pieces in self._words(question) for piece in pieces]
            most = self.window.size // 2 - len(opening + closing)
            if not 0 < len(asked) <= most:
                raise InputError(
                    f"the description of {label} has {len(asked)} pieces, and a window of "
                    f"{self.window.size} takes 1 to {most}. Change it, or set a larger `window`."
                )
            same = labels.setdefault((*opening, *asked, *closing), label)
            if same != label:
                raise InputError(
                    f"the descriptions of {same} and {label} are the same to this tokenizer "
                    f"({question!r:.60}). Give each its own under `descriptions` in the recipe."
                )
        return list(labels) or [opening]

    def encode(self, text: str) -> list[Sentence]:
        """The sentences that hold a word."""
        return [self._sentence(words) for words in self.words(text)]

    def words(self, text: str) -> Iterator[list[PiecedWord]]:
        """The words of each sentence that has any."""
        for start, end in split_sentences(text, self.sentence_rule):
            if words := list(self._words(text[start:end], start)):
                yield words

    def _sentence(self, pieced: list[PiecedWord]) -> Sentence:
        words: list[tuple[int, int]] = []
        first_pieces: list[int] = []
        pieces: list[int] = []
        for start, end, word_pieces in pieced:
            words.append((start, end))
            first_pieces.append(len(pieces))
            pieces += word_pieces

        closing = self.tokenizer.closing
        plain_room = self.window.size - len(self.tokenizer.opening) - len(closing)
        windows = []
        for opening in self.openings:
            room = self.window.size - len(opening) - len(closing)
            overlap = self.window.overlap * room // plain_room
            windows += [
                Window(
                    [*opening, *pieces[cut.pieces.start : cut.pieces.stop], *closing],
                    cut.words,
                    [first_pieces[word] - cut.pieces.start + len(opening) for word in cut.words],
                )
                for cut in plan_windows(first_pieces, len(pieces), room=room, overlap=overlap)
            ]
        counts = [stop - first for first, stop in pairwise([*first_pieces, len(pieces)])]
        return Sentence(words, counts, windows)

    def _words(self, sentence: str, offset: int = 0) -> Iterator[PiecedWord]:
        for word in split_words(sentence, self.word_rule):
            written, start = sentence[word.start : word.end], offset + word.start
            if word.unspaced:
                for part in self.tokenizer.divide(written):
                    yield start + part.start, start + part.end, part.pieces
            else:
                yield start, offset + word.end, self.tokenizer.pieces(written)
