"""Examples as rows for the trainer, cut exactly as the Extractor will cut them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from surespan.backends.base import pad, pad_pieces
from surespan.corpus import Corpus
from surespan.extractor import Extractor
from surespan.heads.base import IGNORED
from surespan.heads.mrc import Mrc, MrcTargets
from surespan.heads.tagger import Tagger
from surespan.text.encoder import Sentence

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True, slots=True)
class TrainingRow:
    """A window, and the gold `[words, choices]` of the words that start at `positions`.

    The tagger's one choice is the tag. The MRC head's two are start and end, and its `pairs` are
    the (first word, last word) of each entity. `silent` has the labels that the gold says nothing
    of, and `taught` the logits `[words, outputs]` that the model is held to there, or NaN.
    """

    pieces: list[int]
    positions: list[int]
    gold: NDArray[np.intp]
    pairs: list[tuple[int, int]] = field(default_factory=list)
    # For the MRC head, the label that it asks about.
    question: str | None = None
    silent: frozenset[str] = frozenset()
    taught: NDArray[np.float32] | None = None
    # How many times it is seen in a pass.
    weight: float = 1

    def unanswered(self) -> Self:
        """Return a row of the MRC head without its gold, which is then silent on its question."""
        assert self.question is not None
        unknown = np.full_like(self.gold, IGNORED)
        return replace(self, gold=unknown, pairs=[], silent=frozenset([self.question]))

    @property
    def labelled_words(self) -> int:
        """The number of words that take part in the loss."""
        if self.taught is not None:
            return len(self.positions)
        return int((self.gold != IGNORED).any(axis=1).sum())


def make_rows(extractor: Extractor, corpus: Corpus) -> tuple[list[TrainingRow], list[str]]:
    """Turn a corpus into training rows.

    Args:
        extractor: The model to train, which cuts the texts and whose head gives the gold.
        corpus: Texts with their gold spans.

    Returns:
        A row for each window, and the text of each entity that the head cannot express.
    """
    head = extractor.head
    labels = extractor.labels
    rows: list[TrainingRow] = []
    inexpressible: list[str] = []
    for example in corpus.examples:
        sentences = extractor.encoder.encode(example.text)
        silent = corpus.silent_on(example, labels)
        made: list[TrainingRow] = []
        if isinstance(head, Mrc):
            answers, lost = head.targets(example.text, sentences, example.entities)
            for sentence, gold in zip(sentences, answers, strict=True):
                made += _question_rows(sentence, gold, labels, silent)
        else:
            assert isinstance(head, Tagger)
            targets = head.targets(example.text, sentences, example.entities)
            lost = targets.inexpressible
            for sentence, tags in zip(sentences, targets.tags, strict=True):
                made += _tagger_rows(sentence, tags, silent)
        weight = corpus.weight_of(example)
        rows += [replace(row, weight=weight) for row in made]
        for span in lost:
            inexpressible.append(example.text[span.start : span.end])
    return rows, inexpressible


def _tagger_rows(
    sentence: Sentence, tags: NDArray[np.intp], silent: frozenset[str]
) -> Iterator[TrainingRow]:
    for window in sentence.windows:
        yield TrainingRow(window.pieces, window.positions, tags[window.words, None], silent=silent)


def _question_rows(
    sentence: Sentence, gold: MrcTargets, labels: Sequence[str], silent: frozenset[str]
) -> Iterator[TrainingRow]:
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
        edges = gold.edges[label, words]
        row = TrainingRow(window.pieces, window.positions, edges, pairs, labels[label])
        yield row.unanswered() if row.question in silent else row


def padded_tensors(
    rows: Sequence[Sequence[int]], device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return padded piece ids and their attention mask on `device`; each is `[rows, pieces]`."""
    pieces, mask = pad_pieces(rows)
    return torch.from_numpy(pieces).to(device), torch.from_numpy(mask).to(device)


def collate(rows: Sequence[TrainingRow], tag_labels: Sequence[str] = ()) -> Batch:
    """Pad rows into a batch.

    Args:
        rows: At least one.
        tag_labels: For a tagger, the label of each output.

    Returns:
        `input_ids` and `attention_mask`, `[rows, pieces]`; `positions`, `[rows, words]`; `gold`,
        `[rows, words, choices]`; and `pairs`, `[entities, 3]`, each a row, first and last word.
        Only if some row has them: `silent`, `[rows, tags]`, and `taught`, `[rows, words, outputs]`.
    """
    pieces, mask = pad_pieces([row.pieces for row in rows])
    positions = pad([row.positions for row in rows])
    gold = np.full((*positions.shape, rows[0].gold.shape[1]), IGNORED, dtype=np.int64)
    pairs = []
    for index, row in enumerate(rows):
        gold[index, : len(row.gold)] = row.gold
        for first, last in row.pairs:
            pairs.append((index, first, last))
    batch = {
        "input_ids": torch.from_numpy(pieces),
        "attention_mask": torch.from_numpy(mask),
        "positions": torch.from_numpy(positions),
        "gold": torch.from_numpy(gold),
        "pairs": torch.tensor(pairs, dtype=torch.int64).reshape(-1, 3),
    }
    if tag_labels and any(row.silent for row in rows):
        silent = [np.isin(tag_labels, list(row.silent)) for row in rows]
        batch["silent"] = torch.from_numpy(np.stack(silent))
    for index, row in enumerate(rows):
        if row.taught is not None:
            if "taught" not in batch:
                batch["taught"] = torch.full((*positions.shape, row.taught.shape[1]), torch.nan)
            batch["taught"][index, : len(row.taught)] = torch.from_numpy(row.taught)
    return batch
