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
from surespan.text.encoder import Encoder
from surespan.text.windows import DEFAULT_SIZE, WindowShape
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


class Melm:
    needs = "entities whose words the language model can spell"

    def __init__(
        self,
        corpus: Corpus,
        config: AugmentConfig,
        *,
        encoder: Location | None = None,
        progress: bool = False,
    ) -> None:
        """Fine-tunes `melm_model`; without one, `encoder` if it can serve, or else the default."""
        self._mu = config.melm_mu
        with pytorch.seeded(config.seed):
            self._model = _open(config.melm_model, encoder, config.device)
            size = min(DEFAULT_SIZE, self._model.longest_input or DEFAULT_SIZE)
            self._encoder = Encoder(
                tokenizer=self._model.tokenizer,
                sentence_rule="prose/1",
                word_rule="fine/1",
                window=WindowShape.of_size(size),
            )
            tags = [(label, opens) for label in sorted(corpus.labels) for opens in (True, False)]
            self._markers = self._model.add_markers({tag: name_of(tag[0]) for tag in tags})
            rows = [row for example in corpus.examples for row in self._rows(example)]
            self._model.fine_tune(
                [row.pieces for row in rows],
                [[position for word in row.words for position in word.maskable] for row in rows],
                rate=config.melm_eta,
                epochs=config.melm_epochs,
                lr=config.melm_lr,
                seed=config.seed,
                progress=progress,
            )

    def can_change(self, example: Example) -> bool:
        return bool(self._rows(example))

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        rows = [(i, row) for i, example in enumerate(examples) for row in self._rows(example)]
        masked = [[p for word in row.words for p in self._masks(word, rng)] for _, row in rows]
        guesses = self._model.best_guesses([row.pieces for _, row in rows], masked, _RANKS.stop)
        edits: list[list[Edit]] = [[] for _ in examples]
        for (index, row), positions in zip(rows, masked, strict=True):
            filled = list(row.pieces)
            for position in positions:
                filled[position] = rng.choice(next(guesses)[_RANKS] or [filled[position]])
            for word in row.words:
                if new := self._model.spell([filled[position] for position in word.positions]):
                    old = examples[index].text[word.start : word.end]
                    edits[index].append(Edit(word.start, word.end, cased_like(old, new)))
        return edits

    def _masks(self, word: _EntityWord, rng: random.Random) -> list[int]:
        most = len(word.maskable)
        count = min(max(round(rng.gauss(self._mu * most, 1)), 1), most)
        return sorted(rng.sample(word.maskable, count))

    def _rows(self, example: Example) -> list[_MarkedRow]:
        """Make the rows that hold an entity word. A long sentence is cut between words."""
        opening, closing = self._model.tokenizer.opening, self._model.tokenizer.closing
        room = self._encoder.window.size - len(closing)
        rows = []
        for sentence in self._encoder.words(example.text):
            rows.append(_MarkedRow([*opening]))
            for start, end, pieces in sentence:
                marker = list(self._marker(example, start, end))
                marked = [*marker, *pieces, *marker]
                if len(opening) + len(marked) > room:
                    continue
                if len(rows[-1].pieces) + len(marked) > room:
                    rows.append(_MarkedRow([*opening]))
                row = rows[-1]
                positions = range(len(row.pieces) + 1, len(row.pieces) + 1 + len(pieces))
                row.pieces += marked
                maskable = [
                    p for p in positions if marker and self._model.is_word_piece(row.pieces[p])
                ]
                if maskable and self._model.spell(pieces):
                    row.words.append(_EntityWord(start, end, positions, maskable))
        return [_MarkedRow([*row.pieces, *closing], row.words) for row in rows if row.words]

    def _marker(self, example: Example, start: int, end: int) -> Iterator[int]:
        """Yield the marker of the innermost entity over a word, unless an edge cuts the word."""
        over = [span for span in example.entities if span.start < end and start < span.end]
        if over and all(span.start <= start and end <= span.end for span in over):
            inner = min(over, key=lambda span: span.end - span.start)
            yield self._markers[inner.label, inner.start == start]


def _open(name: str | None, encoder: Location | None, device: Device) -> LanguageModel:
    if name is None and encoder:
        try:
            return LanguageModel(encoder, device)
        except NoHeadError:
            logger.info("%s cannot fill masks, so melm uses %s.", encoder.name, DEFAULT_MODEL)
    return LanguageModel(locate(name or DEFAULT_MODEL), device)
