"""Masked entity language modelling (Zhou et al., 2022): a fine-tuned model writes new entities."""

import logging
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from surespan.artifacts.locate import Location, locate
from surespan.backends import pytorch
from surespan.backends.base import Device
from surespan.corpus import Corpus
from surespan.spans import Example
from surespan.text.encoder import Encoder, PiecedWord
from surespan.text.sentences import PROSE
from surespan.text.windows import DEFAULT_SIZE, WindowShape
from surespan.text.words import FINE
from surespan.training.augment.edits import Edit, cased_like
from surespan.training.augment.language_model import LanguageModel, NoHeadError
from surespan.training.config import AugmentConfig
from surespan.training.descriptions import name_of

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "google-bert/bert-base-multilingual-cased"
# The best guess is usually the piece that was there, so a fill is one of the next four.
_RANKS = slice(1, 5)


@dataclass(frozen=True)
class _EntityWord:
    """Where a word lies in the text and in its row, and which of its positions may be masked."""

    start: int
    end: int
    positions: range
    maskable: list[int]


@dataclass
class _MarkedRow:
    """Pieces, with a marker of its tag on each side of every entity word."""

    pieces: list[int]
    words: list[_EntityWord] = field(default_factory=list)

    @property
    def maskable(self) -> list[int]:
        positions = []
        for word in self.words:
            positions += word.maskable
        return positions


class Melm:
    """Fine-tunes a masked language model on a corpus, and lets it rewrite entity words.

    Args:
        corpus: The examples to fine-tune on.
        config: The `melm_` settings, the seed and the device.
        encoder: The model that is to be trained. Without a `melm_model`, this is used if it can
            fill masks, and otherwise `DEFAULT_MODEL`.
        progress: Show a progress bar.
    """

    needs = "entities whose words the language model can spell"

    def __init__(
        self,
        corpus: Corpus,
        config: AugmentConfig,
        *,
        encoder: Location | None = None,
        progress: bool = False,
    ) -> None:
        self._mu = config.melm_mu
        with pytorch.seeded(config.seed):
            self._model = _open(config.melm_model, encoder, config.device)
            size = min(DEFAULT_SIZE, self._model.longest_input or DEFAULT_SIZE)
            self._encoder = Encoder(
                tokenizer=self._model.tokenizer,
                sentence_rule=PROSE,
                word_rule=FINE,
                window=WindowShape.of_size(size),
            )
            # A marker for each label, and for whether the word begins its entity.
            names = {}
            for label in sorted(corpus.labels):
                names[label, True] = names[label, False] = name_of(label)
            self._markers = self._model.add_markers(names)
            rows = []
            for example in corpus.examples:
                rows += self._rows(example)
            self._model.fine_tune(
                [row.pieces for row in rows],
                [row.maskable for row in rows],
                rate=config.melm_eta,
                epochs=config.melm_epochs,
                lr=config.melm_lr,
                seed=config.seed,
                progress=progress,
            )

    def can_change(self, example: Example) -> bool:
        return bool(self._rows(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        # The model guesses for the rows of all the examples together, in batches.
        rows = []
        example_numbers = []
        for number, example in enumerate(examples):
            for row in self._rows(example):
                rows.append(row)
                example_numbers.append(number)
        masked = [self._choose_masks(row, rng) for row in rows]
        guesses = self._model.best_guesses([row.pieces for row in rows], masked, _RANKS.stop)

        edits: list[list[Edit]] = [[] for _ in examples]
        for number, row, positions in zip(example_numbers, rows, masked, strict=True):
            filled = list(row.pieces)
            for position in positions:
                fills = next(guesses)[_RANKS]
                filled[position] = rng.choice(fills or [filled[position]])
            edits[number] += self._respell(examples[number].text, row.words, filled)
        return edits

    def _choose_masks(self, row: _MarkedRow, rng: random.Random) -> list[int]:
        """Choose about `melm_mu` of each entity word's positions, and at least one."""
        positions = []
        for word in row.words:
            most = len(word.maskable)
            drawn = round(rng.gauss(self._mu * most, 1))
            count = min(max(drawn, 1), most)
            positions += sorted(rng.sample(word.maskable, count))
        return positions

    def _respell(self, text: str, words: list[_EntityWord], filled: list[int]) -> Iterator[Edit]:
        for word in words:
            new = self._model.spell(filled[word.positions.start : word.positions.stop])
            if new:
                old = text[word.start : word.end]
                yield Edit(word.start, word.end, cased_like(old, new))

    def _rows(self, example: Example) -> list[_MarkedRow]:
        """Make the rows that hold an entity word."""
        rows = []
        for sentence in self._encoder.words(example.text):
            for row in self._sentence_rows(example, sentence):
                if row.words:
                    row.pieces += self._model.tokenizer.closing
                    rows.append(row)
        return rows

    def _sentence_rows(self, example: Example, sentence: list[PiecedWord]) -> list[_MarkedRow]:
        """Make a sentence's rows, less their closing pieces. A long one is cut between words."""
        opening = self._model.tokenizer.opening
        room = self._encoder.window.size - len(self._model.tokenizer.closing)
        rows = [_MarkedRow(list(opening))]
        for start, end, pieces in sentence:
            marker = self._marker(example, start, end)
            marked = list(pieces)
            if marker is not None:
                marked = [marker, *pieces, marker]
            if len(opening) + len(marked) > room:
                continue
            if len(rows[-1].pieces) + len(marked) > room:
                rows.append(_MarkedRow(list(opening)))
            row = rows[-1]
            row.pieces += marked
            if marker is None:
                continue
            closing_marker = len(row.pieces) - 1
            positions = range(closing_marker - len(pieces), closing_marker)
            maskable = [at for at in positions if self._model.is_word_piece(row.pieces[at])]
            if maskable and self._model.spell(pieces):
                row.words.append(_EntityWord(start, end, positions, maskable))
        return rows

    def _marker(self, example: Example, start: int, end: int) -> int | None:
        """Return the marker of the innermost entity over a word, unless an edge cuts the word."""
        covering = []
        for span in example.entities:
            if span.start <= start and end <= span.end:
                covering.append(span)
            elif span.start < end and start < span.end:
                return None
        if not covering:
            return None
        inner = min(covering, key=lambda span: span.end - span.start)
        return self._markers[inner.label, inner.start == start]


def _open(name: str | None, encoder: Location | None, device: Device) -> LanguageModel:
    if name is None and encoder:
        try:
            return LanguageModel(encoder, device)
        except NoHeadError:
            logger.info("%s cannot fill masks, so melm uses %s.", encoder.name, DEFAULT_MODEL)
    return LanguageModel(locate(name or DEFAULT_MODEL), device)
