"""The whole way from a text to a model's inputs, shared by training and inference."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from surespan.errors import InputError
from surespan.text.case import CaseRestorer, CaseRule, Spellings
from surespan.text.pieces import PieceTokenizer
from surespan.text.plain import PlainWord, read_words
from surespan.text.sentences import Segment, SentenceRule, split_sentences
from surespan.text.windows import WindowShape, plan_windows
from surespan.text.words import WordRule

# A word's start and end in the whole text, and its pieces.
PiecedWord = tuple[int, int, tuple[int, ...]]
# The model reads the first of these between two cells, unless the text has one there.
_SEPARATORS = (".", "|", "│", "┃", "║", ",", ";")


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
    # Each word as it was tokenised, and whether that is in another case than the text has.
    spellings: list[str]
    recased: list[bool]
    # The words that begin another cell of a row. No entity goes on into one.
    borders: list[int]

    @property
    def cells(self) -> Iterator[tuple[int, int]]:
        """The first word and the last word + 1 of each cell. Prose is one cell."""
        return pairwise([0, *self.borders, len(self.words)])


@dataclass(frozen=True, kw_only=True)
class Encoder:
    tokenizer: PieceTokenizer
    sentence_rule: SentenceRule
    word_rule: WordRule
    window: WindowShape
    case_rule: CaseRule | None = None
    # By label, for a head that reads the text once after each.
    questions: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def openings(self) -> list[tuple[int, ...]]:
        """The pieces before the text in a window, for each question if there are any."""
        opening, closing = self.tokenizer.opening, self.tokenizer.closing
        labels: dict[tuple[int, ...], str] = {}
        for label, question in self.questions.items():
            words = read_words(question, self.word_rule, self.tokenizer)
            asked = [piece for *_, pieces, _ in self._pieced(words, 0) for piece in pieces]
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

    @cached_property
    def _restorer(self) -> CaseRestorer:
        return CaseRestorer(self.tokenizer)

    def encode(self, text: str) -> list[Sentence]:
        """The sentences that hold a word."""
        return list(self.sentences(text))

    def sentences(self, text: str) -> Iterator[Sentence]:
        """Yield the sentences that hold a word, cutting each only when it is asked for."""
        nearby = Spellings(text)
        for segment in split_sentences(text, self.sentence_rule):
            if sentence := self._sentence(text, segment, nearby):
                yield sentence

    def words(self, text: str) -> Iterator[list[PiecedWord]]:
        """The words of each sentence that has any, in the case that they are written in."""
        for start, end, _ in split_sentences(text, self.sentence_rule):
            if words := read_words(text[start:end], self.word_rule, self.tokenizer):
                yield [word[:3] for word in self._pieced(words, start)]

    def _sentence(self, text: str, segment: Segment, nearby: Spellings) -> Sentence | None:
        read = read_words(text[segment.start : segment.end], self.word_rule, self.tokenizer)
        if not read:
            return None
        recased = set()
        if self.case_rule:
            changes = self._restorer.changes([word.text for word in read], nearby, segment.start)
            for index, spelt in changes.items():
                read[index] = read[index]._replace(text=spelt)
                recased.add(segment.start + read[index].start)

        pieced = list(self._pieced(read, segment.start))
        starts = [word[0] for word in pieced]
        spellings = [word[3] for word in pieced]
        borders = {bisect_left(starts, border) for border in segment.borders} - {0}
        first_pieces: list[int] = []
        pieces: list[int] = []
        for index, (_, _, own, spelt) in enumerate(pieced):
            if index in borders and {spelt, spellings[index - 1]}.isdisjoint(_SEPARATORS):
                pieces += self.tokenizer.pieces(_SEPARATORS[0])
            first_pieces.append(len(pieces))
            pieces += own
        if len(starts) in borders and spellings[-1] not in _SEPARATORS:
            pieces += self.tokenizer.pieces(_SEPARATORS[0])
        return Sentence(
            words=[word[:2] for word in pieced],
            piece_counts=[len(word[2]) for word in pieced],
            windows=self._windows(pieces, first_pieces),
            spellings=spellings,
            recased=[start in recased for start in starts],
            borders=sorted(borders - {len(starts)}),
        )

    def _windows(self, pieces: list[int], first_pieces: list[int]) -> list[Window]:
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
        return windows

    def _pieced(
        self, words: Sequence[PlainWord], offset: int
    ) -> Iterator[tuple[int, int, tuple[int, ...], str]]:
        """Yield each word's start, end, pieces and spelling. An unspaced run becomes several."""
        for word in words:
            start = offset + word.start
            if word.unspaced:
                for part in self.tokenizer.divide(word.text):
                    spelt = word.text[part.start : part.end]
                    yield start + part.start, start + part.end, part.pieces, spelt
            else:
                yield start, offset + word.end, self.tokenizer.pieces(word.text), word.text
