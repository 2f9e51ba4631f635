"""Running a model once on a corpus, for all the rules and efforts that it is then read under."""

from collections.abc import Sequence

from surespan.backends.base import Rows, positions_of
from surespan.backends.routing import RoutedRow, answers_under
from surespan.corpus import Corpus
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor, ScoredText


class Scorer:
    """Scores corpora with one model's weights, and runs each distinct row once on every stage."""

    def __init__(self, *, progress: bool = False) -> None:
        self._progress = progress
        self._known: dict[tuple[tuple[int, ...], ...], RoutedRow] = {}

    def score(self, extractor: Extractor, corpus: Corpus) -> list[ScoredText]:
        """Return what `extractor.score` gives for the corpus's texts."""
        encoded = extractor.encode(corpus.texts)
        traced = self.trace(extractor, encoded.rows)
        return encoded.scored(*answers_under(traced, extractor.manifest.routing.threshold))

    def trace(self, extractor: Extractor, rows: Rows) -> list[RoutedRow]:
        """Return what `extractor.backend.trace` gives."""
        keys = [(tuple(row), tuple(positions_of(row))) for row in rows]
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in self._known}
        traced = extractor.backend.trace(list(new.values()), progress=self._progress)
        self._known.update(zip(new, traced, strict=True))
        return [self._known[key] for key in keys]

    def f1(self, extractor: Extractor, corpora: Sequence[Corpus]) -> float:
        """Return the mean F1 over the corpora."""
        total = 0.0
        for corpus in corpora:
            scores = outcomes_of(extractor, self.score(extractor, corpus), corpus).scores()
            total += scores.f1 or 0.0
        return total / len(corpora)
