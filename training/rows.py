"""Examples as rows for the trainer, cut exactly as the Extractor will cut them."""

from collections.abc import Sequence

import numpy as np
import torch

from surespan.backends.base import pad, pad_pieces
from surespan.extractor import Extractor
from surespan.spans import Example
from surespan.tagger.head import IGNORED

# The keys are the names that transformers expects.
Row = dict[str, list[int]]


def make_rows(extractor: Extractor, examples: Sequence[Example]) -> tuple[list[Row], list[str]]:
    """One row a window, and the text of each gold entity that the words cannot express.

    A word's tag stands on its first piece, in the one window that tags the word.
    """
    rows: list[Row] = []
    inexpressible: list[str] = []
    for example in examples:
        sentences = extractor.encoder.encode(example.text)
        targets = extractor.tagger.targets(example.text, sentences, example.entities)
        inexpressible += [example.text[span.start : span.end] for span in targets.inexpressible]
        for sentence, tags in zip(sentences, targets.tags, strict=True):
            for window in sentence.windows:
                by_piece = np.full(len(window.pieces), IGNORED)
                by_piece[window.positions] = tags[window.words]
                rows.append({"input_ids": window.pieces, "labels": by_piece.tolist()})
    return rows, inexpressible


def collate(rows: list[Row]) -> dict[str, torch.Tensor]:
    pieces, mask = pad_pieces([row["input_ids"] for row in rows])
    return {
        "input_ids": torch.from_numpy(pieces),
        "attention_mask": torch.from_numpy(mask),
        "labels": torch.from_numpy(pad([row["labels"] for row in rows], IGNORED)),
    }
