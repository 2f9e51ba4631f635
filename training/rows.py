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
        """The number of words that take part in the loss."""
        return int((self.gold != IGNORED).any(axis=1).sum())


def make_rows(
    extractor: Extractor, examples: Sequence[Example]
) -> tuple[list[TrainingRow], list[str]]:
    """Turn examples into training rows.

    Args:
        extractor: The model to train, which cuts the texts and whose head gives the gold.
        examples: Texts with their gold spans.

    Returns:
        A row for each window, and the text of each entity that the head cannot express.
    """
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
                rows += _tagger_rows(sentence, tags)
        for span in lost:
            inexpressible.append(example.text[span.start : span.end])
    return rows, inexpressible


def _tagger_rows(sentence: Sentence, tags: NDArray[np.intp]) -> Iterator[TrainingRow]:
    for window in sentence.windows:
        yield TrainingRow(window.pieces, window.positions, tags[window.words, None])


def _question_rows(sentence: Sentence, gold: MrcTargets) -> Iterator[TrainingRow]:
    """Yield the MRC head's rows. An entity across two windows teaches its edges, but no pair."""
    label = -1
    for window in sentence.windows:
        words = window.words
        # The windows go through the sentence once for each label.
        if words.start == 0:
            label += 1
        pairs = []
        for first, last in sorted(gold.pairs[label]):
            if first in words and last in words:
                pairs.append((first - words.start, last - words.start))
        yield TrainingRow(window.pieces, window.positions, gold.edges[label, words], pairs)


def padded_tensors(
    rows: Sequence[Sequence[int]], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return padded piece ids and their attention mask on `device`; each is `[rows, pieces]`."""
    pieces, mask = pad_pieces(rows)
    return torch.from_numpy(pieces).to(device), torch.from_numpy(mask).to(device)


def collate(rows: Sequence[TrainingRow]) -> Batch:
    """Pad rows into a batch.

    Returns:
        `input_ids` and `attention_mask`, `[rows, pieces]`; `positions`, `[rows, words]`; `gold`,
        `[rows, words, choices]`; and `pairs`, `[entities, 3]`, each a row, first and last word.
    """
    pieces, mask = pad_pieces([row.pieces for row in rows])
    positions = pad([row.positions for row in rows])
    gold = np.full((*positions.shape, rows[0].gold.shape[1]), IGNORED, dtype=np.int64)
    pairs = []
    for index, row in enumerate(rows):
        gold[index, : len(row.gold)] = row.gold
        for first, last in row.pairs:
            pairs.append((index, first, last))
    return {
        "input_ids": torch.from_numpy(pieces),
        "attention_mask": torch.from_numpy(mask),
        "positions": torch.from_numpy(positions),
        "gold": torch.from_numpy(gold),
        "pairs": torch.tensor(pairs, dtype=torch.int64).reshape(-1, 3),
    }
