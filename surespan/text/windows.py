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
    """Cover `total` pieces, given the index of each word's first one.

    Each word belongs to exactly one window, which gives it at least half the overlap as context
    on each side. A window that lies wholly inside one huge word tags nothing and is left out.
    """
    windows = [range(min(room, total))]
    while windows[-1].stop < total:
        start = windows[-1].stop - overlap
        word_start = first_pieces[bisect_right(first_pieces, start) - 1]
        if start - word_start <= overlap // 2 and word_start > windows[-1].start:
            start = word_start
        windows.append(range(start, min(start + room, total)))

    seams = [(left.stop + right.start) // 2 for left, right in pairwise(windows)]
    borders = [0, *(bisect_left(first_pieces, seam) for seam in seams), len(first_pieces)]
    return [
        Cut(pieces, range(first, last))
        for pieces, (first, last) in zip(windows, pairwise(borders), strict=True)
        if last > first
    ]
