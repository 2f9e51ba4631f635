"""Examples as rows for the trainer, cut exactly as the Extractor will cut them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray

from surespan.backends.base import pad, pad_pieces
from surespan.extractor import Extractor
from surespan.heads.base import IGNORED
from surespan.heads.mrc import Mrc, MrcTargets
from surespan.heads.tagger import Tagger
from surespan.spans import Example
from surespan.text.encoder import Sentence

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True, slots=True)
class TrainingRow:
    """A window, and the gold `[words, choices]` of the words that start at `positions`.

    The tagger's one choice is the tag. The MRC head's two are start and end, and its `pairs` are
    the (first word, last word) of each entity.
    """

    pieces: list[int]
    positions: list[int]
    gold: NDArray[np.intp]
    pairs: list[tuple[int, int]] = field(default_factory=list)

    @property
    def labelled_words(self) -> int:
        return int((self.gold != IGNORED).any(axis=1).sum())


def make_rows(
    extractor: Extractor, examples: Sequence[Example]
) -> tuple[list[TrainingRow], list[str]]:
    """Return a row for each window, and the text of each entity that the head cannot express."""
    head = extractor.head
    rows: list[TrainingRow] = []
    inexpressible: list[str] = []
    for example in examples:
        sentences = extractor.encoder.encode(example.text)
        if isinstance(head, Mrc):
            answers, lost = head.targets(example.text, sentences, example.entities)
            for sentence, gold in zip(sentences, answers, strict=True):
                rows += _question_rows(sentence, gold)
        else:
            assert isinstance(head, Tagger)
            targets = head.targets(example.text, sentences, example.entities)
            lost = targets.inexpressible
            for sentence, tags in zip(sentences, targets.tags, strict=True):
                rows += [
                    TrainingRow(w.pieces, w.positions, tags[w.words, None])
                    for w in sentence.windows
                ]
        inexpressible += [example.text[span.start : span.end] for span in lost]
    return rows, inexpressible


def _question_rows(sentence: Sentence, gold: MrcTargets) -> Iterator[TrainingRow]:
    """An entity that crosses from one window to the next teaches its start and end, but no pair."""
    label = -1
    for window in sentence.windows:
        words = window.words
        label += words.start == 0
        inside = sorted(pair for pair in gold.pairs[label] if all(w in words for w in pair))
        pairs = [(first - words.start, last - words.start) for first, last in inside]
        yield TrainingRow(window.pieces, window.positions, gold.edges[label, words], pairs)


def collate(rows: Sequence[TrainingRow]) -> Batch:
    """Pad rows into a batch. `gold` is `[rows, words, choices]`; `pairs` has (row, first, last)."""
    pieces, mask = pad_pieces([row.pieces for row in rows])
    positions = pad([row.positions for row in rows])
    gold = np.full((*positions.shape, rows[0].gold.shape[1]), IGNORED, dtype=np.int64)
    for target, row in zip(gold, rows, strict=True):
        target[: len(row.gold)] = row.gold
    pairs = [(index, *pair) for index, row in enumerate(rows) for pair in row.pairs]
    return {
        "input_ids": torch.from_numpy(pieces),
        "attention_mask": torch.from_numpy(mask),
        "positions": torch.from_numpy(positions),
        "gold": torch.from_numpy(gold),
        "pairs": torch.tensor(pairs, dtype=torch.int64).reshape(-1, 3),
    }
