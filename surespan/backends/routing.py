"""A row on its way through a model's stages, and the doubt that sends it on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Hidden, Logits, Rows, positions_of
from surespan.confidence.efforts import DoubtRule

# The MRC head's first outputs: the log odds that a word starts an entity, and that it ends one.
_EDGES = slice(0, 2)


class Answers(NamedTuple):
    """For each row, its logits `[pieces, tags]` and the index of the stage that gave them."""

    logits: list[Logits]
    stages: list[int]


@dataclass(slots=True, eq=False)
class RoutedRow:
    """A row, with what the stages have made of it so far.

    Attributes:
        pieces: Its piece ids.
        threshold: It goes on from a stage if its doubt reaches this. With None it never does.
        stage: The index of the stage that it waits for or, once it is answered, that answered it.
        hidden: What that stage is to read, `[pieces, width]`, if it continues the one before.
        logits: `[pieces, tags]` from each stage that has run it.
        doubts: Its doubt at each of them, but for the model's last.
    """

    pieces: Sequence[int]
    threshold: float | None
    stage: int = 0
    is_answered: bool = False
    hidden: Hidden | None = None
    logits: list[Logits] = field(default_factory=list)
    doubts: list[float] = field(default_factory=list)

    def stage_under(self, threshold: float | None) -> int:
        """For a row that has run on every stage, return the one that this threshold stops it at."""
        if threshold is None:
            return 0
        for stage, doubt in enumerate(self.doubts):
            if doubt < threshold:
                return stage
        return len(self.doubts)


def answers_of(rows: Sequence[RoutedRow]) -> Answers:
    """Return the answers of rows that have reached their end."""
    return Answers([row.logits[-1] for row in rows], [row.stage for row in rows])


def answers_at(traced: Sequence[RoutedRow], stages: Iterable[int]) -> Answers:
    """Return the answers that rows from `Backend.trace` get if each stops at a given stage."""
    listed = list(stages)
    return Answers([row.logits[stage] for row, stage in zip(traced, listed, strict=True)], listed)


def answers_under(traced: Sequence[RoutedRow], threshold: float | None) -> Answers:
    """Return the answers that rows from `Backend.trace` get under a threshold."""
    return answers_at(traced, [row.stage_under(threshold) for row in traced])


def doubts_of(logits: Logits, rows: Rows, rule: DoubtRule) -> NDArray[np.float64]:
    """Return, for each row, the most that a likeliest choice in it falls short of probability 1.

    Args:
        logits: `[rows, length, outputs]`.
        rows: What they were worked out from.
        rule: The choices are each piece's tag under doubt/1, which is for a student; each word's
            tag under words/1; and whether each word is a start, and an end, under edges/1.
    """
    if rule == "edges/1":
        margins = np.abs(logits[..., _EDGES]).min(axis=-1)
        other_odds = np.exp(-margins, dtype=np.float64)
        piece_doubts = other_odds / (1 + other_odds)
    else:
        odds = np.exp(logits - logits.max(axis=-1, keepdims=True), dtype=np.float64)
        piece_doubts = 1 - 1 / odds.sum(axis=-1)
    counted = np.zeros(piece_doubts.shape, dtype=np.bool_)
    for number, row in enumerate(rows):
        counted[number, slice(len(row)) if rule == "doubt/1" else positions_of(row)] = True
    return np.asarray(np.where(counted, piece_doubts, 0).max(axis=1))
