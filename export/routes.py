"""Making two copies of a model route alike, so that a row on the threshold fails no gate."""

from functools import partial

import numpy as np

from surespan.backends.backend import Backend, Doubts
from surespan.backends.base import Ids, Logits, Rows
from surespan.extractor import Extractor

# By the index of a stage and the pieces of a row.
_DoubtByRow = dict[tuple[int, tuple[int, ...]], float]


class SharedRoutes:
    """The first side to see a row routes it for both. Their doubts are compared apart."""

    def __init__(self) -> None:
        self._deciding: _DoubtByRow = {}
        self._sides: list[_Following] = []

    def join(self, side: Extractor) -> Extractor:
        """Return the same model, routing its rows as the other side does."""
        backend = _Following(side.backend, self._deciding)
        self._sides.append(backend)
        return Extractor(side.manifest, side.encoder.tokenizer, backend)

    def doubt_changes(self) -> list[float]:
        """Return how far the two sides' doubts differ, for each row that both have routed."""
        first, second = self._sides
        changes = []
        for row, doubt in first.measured.items():
            if row in second.measured:
                changes.append(abs(doubt - second.measured[row]))
        return changes


class _Following(Backend):
    """Records the doubts that it measures, and routes by those in `deciding` where it has any."""

    def __init__(self, real: Backend, deciding: _DoubtByRow) -> None:
        later = [partial(real.stage, index) for index in range(1, real.stage_count)]
        super().__init__(real.stage(0), later, threshold=real.threshold)
        self._deciding = deciding
        self.measured: _DoubtByRow = {}

    def doubts(self, index: int, rows: Rows, logits: Logits, mask: Ids) -> Doubts:
        measured = super().doubts(index, rows, logits, mask)
        deciding = []
        for row, doubt in zip(rows, measured.tolist(), strict=True):
            key = index, tuple(row)
            self.measured[key] = doubt
            deciding.append(self._deciding.setdefault(key, doubt))
        return np.array(deciding)
