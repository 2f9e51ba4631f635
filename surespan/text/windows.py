"""Overlapping windows over a sentence that has more pieces than the model takes at once."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from surespan.records import Record

DEFAULT_SIZE = 128


class WindowShape(Record):
    """A window's size and overlap in pieces. The size includes the special pieces at each end."""

    size: int = Field(ge=16)
    overlap: int = Field(ge=0)

    @classmethod
    def of_size(cls, size: int) -> Self:
        return cls(size=size, overlap=size // 4)

    @model_validator(mode="after")
    def _leaves_room_to_advance(self) -> Self:
        if self.overlap > self.size // 2:
            raise ValueError(f"overlap {self.overlap} is more than half of size {self.size}")
        return self


@dataclass(frozen=True, slots=True)
class Cut:
    """The pieces that one window holds, and the words that take their tag from it."""

    pieces: range
    words: range


def plan_windows(first_pieces: Sequence[int], total: int, *, room: int, overlap: int) -> list[Cut]:
    """Cover a sentence's pieces with overlapping windows.

    Each word belongs to exactly one window, which gives it at least half the overlap as context
    on each side. A window that lies wholly inside one huge word tags nothing and is left out.

    Args:
        first_pieces: The index of each word's first piece, rising from 0.
        total: The number of pieces in the sentence.
        room: The most pieces in a window, not counting its special pieces.
        overlap: How many pieces two neighbouring windows share, at least.
    """
    windows = [range(min(room, total))]
    while windows[-1].stop < total:
        start = windows[-1].stop - overlap
        word_start = first_pieces[bisect_right(first_pieces, start) - 1]
        if start - word_start <= overlap // 2 and word_start > windows[-1].start:
            start = word_start
        windows.append(range(start, min(start + room, total)))

    # Two windows divide their words in the middle of their overlap.
    borders = [0]
    for left, right in pairwise(windows):
        middle = (left.stop + right.start) // 2
        borders.append(bisect_left(first_pieces, middle))
    borders.append(len(first_pieces))

    cuts = []
    for pieces, (first_word, stop_word) in zip(windows, pairwise(borders), strict=True):
        if stop_word > first_word:
            cuts.append(Cut(pieces, range(first_word, stop_word)))
    return cuts
