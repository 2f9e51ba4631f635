"""What the starting model teaches, where a corpus is silent on its labels.

The new model is held to the old one's logits, and not only to its choices, so that the old
calibration still holds. Before the first update the two are the same on the old outputs.
"""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from surespan.extractor import Extractor
from surespan.heads.base import IGNORED
from surespan.tags import tag_labels
from surespan.text.pieces import PieceTokenizer
from surespan.training.rows import TrainingRow

_ROWS_AT_A_TIME = 2_000
# For each row, the copies with other names; and the share of a copy's words that become one.
_COPIES = 0.5
_NAME_SHARE = 0.25
_VOCABULARY = 60_000


def taught_rows(
    untrained: Extractor,
    rows: Sequence[TrainingRow],
    known: Collection[str],
    *,
    seed: int,
    progress: bool,
) -> list[TrainingRow]:
    """Add copies with other names, and give each silent row the logits that it is to keep.

    Args:
        untrained: The new model, before any update.
        rows: The training rows.
        known: The labels of the starting model.
        seed: Decides the copies.
        progress: Show a progress bar.
    """
    taught = list(rows)
    if set(untrained.labels) - set(known):
        taught += _with_other_names(untrained, rows, frozenset(known), random.Random(seed))
    silent = [index for index, row in enumerate(taught) if not row.silent.isdisjoint(known)]
    for start in range(0, len(silent), _ROWS_AT_A_TIME):
        chunk = silent[start : start + _ROWS_AT_A_TIME]
        scored = untrained.backend.run([taught[index].pieces for index in chunk], progress=progress)
        for index, by_piece in zip(chunk, scored.logits, strict=True):
            row = taught[index]
            logits = by_piece[row.positions]
            if row.question is None:
                logits = _tagger_targets(logits, row, untrained.manifest.tags, known)
            taught[index] = replace(row, taught=logits)
    return taught


def _with_other_names(
    untrained: Extractor, rows: Sequence[TrainingRow], known: frozenset[str], rng: random.Random
) -> Iterator[TrainingRow]:
    """Copy some rows, with names from the vocabulary in place of words outside the new labels.

    A corpus that was labelled for a new label has few other names. Without these, the new label
    would take any name that the corpus lacks.
    """
    names = _name_pieces(untrained.encoder.tokenizer)
    if not names:
        return
    for original in rng.choices(rows, k=round(_COPIES * len(rows))):
        row, is_free = _silenced(original, known, untrained.manifest.tags)
        pieces = list(row.pieces)
        for position in compress(row.positions, is_free):
            if rng.random() < _NAME_SHARE:
                pieces[position] = rng.choice(names)
        yield replace(row, pieces=pieces)


def _silenced(
    row: TrainingRow, known: frozenset[str], tags: Sequence[str]
) -> tuple[TrainingRow, NDArray[np.bool_]]:
    """Make a row silent on all known labels. Also tell which words are outside the new ones."""
    if row.question is None:
        outside = tags.index("O")
        known_tags = np.flatnonzero(np.isin(tag_labels(tags), list(known)))
        gold = np.where(np.isin(row.gold, known_tags), outside, row.gold)
        return replace(row, gold=gold, silent=row.silent | known), gold[:, 0] == outside
    if row.question in known:
        row = row.unanswered()
    is_free = (row.gold != 1).all(axis=1)
    for first, last in row.pairs:
        is_free[first:last] = False
    return row, is_free


def _name_pieces(tokenizer: PieceTokenizer) -> list[int]:
    """List the pieces that are a word with a capital or, if the model reads no case, any word."""
    names = []
    for piece, spelling in enumerate(tokenizer.spellings(_VOCABULARY)):
        word = spelling[1:]
        is_a_word = spelling.startswith(" ") and len(word) > 2 and word.isalpha()
        if is_a_word and (word.istitle() or not tokenizer.is_cased):
            names.append(piece)
    return names


def _tagger_targets(
    logits: NDArray[np.float32], row: TrainingRow, tags: Sequence[str], known: Collection[str]
) -> NDArray[np.float32]:
    """Keep the logits `[words, tags]` of O and the silent labels, unless gold has a known label."""
    labels = tag_labels(tags)
    outside = tags.index("O")
    marked = np.flatnonzero(np.isin(labels, list(set(known) - row.silent)))
    targets = np.where(np.isin(labels, list(row.silent.intersection(known))), logits, np.nan)
    # A known label that the corpus does mark is ruled out, and its probability goes to O.
    targets[:, outside] = np.logaddexp.reduce(logits[:, [outside, *marked]], axis=1)
    targets[np.isin(row.gold[:, 0], [IGNORED, *marked])] = np.nan
    return targets
