"""The whole way from a text to a model's inputs, shared by training and inference."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise

from surespan.errors import InputError
from surespan.text.case import CaseRestorer, CaseRule, Spellings
from surespan.text.pieces import PieceTokenizer
from surespan.text.reader import WordReader
from surespan.text.reading import Reading
from surespan.text.sentences import Segment, SentenceRule, split_sentences
from surespan.text.windows import WindowShape, plan_windows
from surespan.text.words import WordRule

# A word's start and end in the whole text, and its pieces.
PiecedWord = tuple[int, int, tuple[int, ...]]
# The model reads the first of these between two cells, unless the text has one there.
_SEPARATORS = (".", "|", "│", "┃", "║", ",", ";")


# These two are not frozen, which would double the time that it takes to make one.
@dataclass(slots=True)
class Window:
    """One row of model input. `positions[i]` is where the first piece of `words[i]` stands."""

    pieces: list[int]
    words: range
    positions: list[int]


@dataclass(slots=True)
class Sentence:
    """A sentence's words, and windows that tag each word once, in order.

    With questions, the windows do that for the first question, then for the second, and so on.
    """

    # Each word's offset in the whole text, and the word as it is written there.
    starts: list[int]
    written: list[str]
    piece_counts: list[int]
    windows: list[Window]
    # Each word as it was tokenised, and whether that is in another case than the text has.
    spellings: list[str]
    recased: list[bool]
    # The words that begin another cell of a row. No entity goes on into one.
    borders: list[int]

    @property
    def words(self) -> list[tuple[int, int]]:
        """Each word's start and end in the whole text."""
        return [(at, at + len(word)) for at, word in zip(self.starts, self.written, strict=True)]

    @property
    def cells(self) -> Iterator[tuple[int, int]]:
        """The first word and the last word + 1 of each cell. Prose is one cell."""
        return pairwise([0, *self.borders, len(self.starts)])


@dataclass(frozen=True, kw_only=True)
class Encoder:
    """Turns a text into rows of model input. Threads may share it.

    Args:
        tokenizer: The model's tokenizer.
        sentence_rule, word_rule: How the text is cut. A stored model names its versions.
        window: The size and overlap of a row, in pieces.
        case_rule: How to restore the case of text that has none. None leaves it as written.
        questions: A description of each label, for a head that reads the text once after each.
        decodes: Whether the model gets the text's `Reading`, as it does for masking.
    """

    tokenizer: PieceTokenizer
    sentence_rule: SentenceRule
    word_rule: WordRule
    window: WindowShape
    case_rule: CaseRule | None = None
    questions: Mapping[str, str] = field(default_factory=dict)
    decodes: bool = False

    @cached_property
    def openings(self) -> list[tuple[int, ...]]:
        """The pieces before the text in a window, for each question if there are any."""
        opening = self.tokenizer.opening
        closing = self.tokenizer.closing
        labels: dict[tuple[int, ...], str] = {}
        for label, question in self.questions.items():
            _, _, _, pieces = self._reader.read(question, 0)
            asked = list(chain.from_iterable(pieces))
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
    def _reader(self) -> WordReader:
        return WordReader(self.word_rule, self.tokenizer)

    @cached_property
    def _restorer(self) -> CaseRestorer:
        return CaseRestorer(self.tokenizer)

    def encode(self, text: str) -> list[Sentence]:
        """Cut a text into sentences with their windows. One with no word is left out."""
        return list(self.sentences(text))

    def sentences(self, text: str) -> Iterator[Sentence]:
        """Yield the sentences that hold a word, cutting each only when it is asked for."""
        read = self.read(text)
        reading = Reading(text) if read != text else None
        nearby = Spellings(read)
        for segment in split_sentences(read, self.sentence_rule):
            if sentence := self._sentence(read, segment, nearby):
                if reading:
                    spans = [reading.written_span(*word) for word in sentence.words]
                    sentence.starts = [start for start, _ in spans]
                    sentence.written = [text[start:end] for start, end in spans]
                yield sentence

    def read(self, text: str) -> str:
        """Return a text as the model gets it."""
        if not self.decodes:
            return text
        # The model misses a name between underscores, as in a file's name.
        return Reading(text).text.replace("_", " ")

    def words(self, text: str) -> Iterator[list[PiecedWord]]:
        """Yield the words of each sentence that has any, in the case that the text has."""
        for start, end, _ in split_sentences(text, self.sentence_rule):
            starts, written, _, pieces = self._reader.read(text[start:end], start)
            if starts:
                words = []
                for offset, word, word_pieces in zip(starts, written, pieces, strict=True):
                    words.append((offset, offset + len(word), word_pieces))
                yield words

    def _sentence(self, text: str, segment: Segment, nearby: Spellings) -> Sentence | None:
        start, end, cell_borders = segment
        starts, written, spellings, pieces = self._reader.read(text[start:end], start)
        if not starts:
            return None
        recased = [False] * len(starts)
        if self.case_rule:
            for index, spelt in self._restorer.changes(spellings, nearby, start).items():
                spellings[index] = spelt
                recased[index] = True
                pieces[index] = self.tokenizer.pieces(spelt)
        piece_counts = list(map(len, pieces))
        # A word's length in its window also counts a separator that is put after it.
        lengths = piece_counts
        borders = []
        if cell_borders:
            cell_starts = {bisect_left(starts, offset) for offset in cell_borders}
            for word in sorted(cell_starts - {0}):
                if set(spellings[word - 1 : word + 1]).isdisjoint(_SEPARATORS):
                    pieces[word - 1] += self.tokenizer.pieces(_SEPARATORS[0])
                if word < len(starts):
                    borders.append(word)
            lengths = list(map(len, pieces))
        windows = self._windows(list(chain.from_iterable(pieces)), lengths)
        return Sentence(starts, written, piece_counts, windows, spellings, recased, borders)

    def _windows(self, pieces: list[int], lengths: list[int]) -> list[Window]:
        """Lay out a sentence's pieces, of which each word has its `lengths`."""
        closing = self.tokenizer.closing
        windows = []
        for opening in self.openings:
            room = self.window.size - len(opening) - len(closing)
            if len(pieces) <= room:
                positions = list(accumulate(lengths[:-1], initial=len(opening)))
                windows.append(
                    Window([*opening, *pieces, *closing], range(len(lengths)), positions)
                )
                continue
            first_pieces = list(accumulate(lengths[:-1], initial=0))
            plain_room = self.window.size - len(self.tokenizer.opening) - len(closing)
            overlap = self.window.overlap * room // plain_room
            for cut in plan_windows(first_pieces, len(pieces), room=room, overlap=overlap):
                row = [*opening, *pieces[cut.pieces.start : cut.pieces.stop], *closing]
                shift = len(opening) - cut.pieces.start
                positions = [first_pieces[word] + shift for word in cut.words]
                windows.append(Window(row, cut.words, positions))
        return windows
