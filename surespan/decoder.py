"""The steps after the backend: from logits to entities, near misses and doubtful words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Logits, Row
from surespan.confidence import Calibration, Candidate
from surespan.confidence.candidates import Candidates, Decoded
from surespan.confidence.describe import describe
from surespan.confidence.masking import Masking
from surespan.heads.base import Head
from surespan.heads.mrc import Mrc
from surespan.heads.near_misses import LOWEST, near_misses
from surespan.heads.tagger import Tagger
from surespan.spans import Entity, NearMiss
from surespan.text.batch import Indices, WordBatch, ranges
from surespan.text.encoder import Sentence, Window

T = TypeVar("T")
# Items, each with the number of its first word in the batch.
_Placed = Iterable[tuple[int, T]]

_TEXTS_IN_A_BATCH = 2_000


@dataclass(frozen=True)
class ScoredText:
    """A text after the backend and before decoding, with its words' logits by sentence.

    `stages` has the stage that answered each sentence. Without any, that is the model's last.
    """

    text: str
    sentences: list[Sentence]
    logits: list[Logits]
    stages: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class EncodedTexts:
    """Texts before the backend, each with its sentences."""

    texts: list[tuple[str, list[Sentence]]]

    @property
    def rows(self) -> list[Row]:
        """The model's input: the piece ids of each window, in order."""
        return [Row(window.pieces, window.positions) for window in self._windows()]

    def scored(self, logits: Iterable[Logits], stages: Sequence[int] = ()) -> list[ScoredText]:
        """Join the windows' logits into those of words.

        Args:
            logits: `[pieces, tags]` for each of `rows`.
            stages: The stage that answered each. A sentence has the earliest of its windows'.
        """
        windows = self._windows()
        if not windows:
            return [ScoredText(text, [], []) for text, _ in self.texts]
        by_word = np.concatenate(list(logits))[_first_pieces(windows)]

        scored = []
        start = row = 0
        for text, sentences in self.texts:
            by_sentence = []
            earliest = []
            for sentence in sentences:
                stop = start
                for window in sentence.windows:
                    stop += len(window.positions)
                by_sentence.append(by_word[start:stop])
                start = stop
                if stages:
                    earliest.append(min(stages[row : row + len(sentence.windows)]))
                    row += len(sentence.windows)
            scored.append(ScoredText(text, sentences, by_sentence, earliest))
        return scored

    def _windows(self) -> list[Window]:
        windows = []
        for _, sentences in self.texts:
            for sentence in sentences:
                windows += sentence.windows
        return windows


def _first_pieces(windows: list[Window]) -> Indices:
    """Find each word's first piece among the pieces of all the windows, laid end to end."""
    window_starts = []
    word_counts = []
    positions = []
    total = 0
    for window in windows:
        window_starts.append(total)
        word_counts.append(len(window.positions))
        positions += window.positions
        total += len(window.pieces)
    offsets: NDArray[np.intp] = np.repeat(window_starts, word_counts)
    return offsets + np.array(positions, dtype=np.intp)


@dataclass(frozen=True)
class Query:
    """What to find besides the entities. Both kinds come back as `NearMiss`, after them."""

    near_misses: bool = False
    # The words outside these labels' entities that have one of them with a probability of `lowest`.
    doubtful: tuple[str, ...] = ()
    lowest: float = 1.0


ENTITIES = Query()


class _ScoredBatch(NamedTuple):
    """Some texts' words and, for each sentence, its logits and how many stages it skipped."""

    words: WordBatch
    logits: list[Logits]
    skipped: Indices


class Decoder:
    """Decodes many texts at once, in far less time than one by one. It applies no threshold."""

    def __init__(self, manifest: Manifest) -> None:
        if manifest.scheme:
            self.head: Head = Tagger(
                manifest.tags, manifest.scheme, manifest.word_rule, manifest.context_rule
            )
        else:
            self.head = Mrc(manifest.labels, manifest.word_rule)
        self._last_stage = len(manifest.stages) - 1
        self._calibration = manifest.calibration
        temperature = manifest.calibration.temperature
        self.masking = manifest.masking or Masking(temperature=temperature)
        self._near_misses = manifest.near_misses or Calibration(
            method="temperature", temperature=temperature
        )

    def decode(self, scored: Sequence[ScoredText], query: Query = ENTITIES) -> list[list[Entity]]:
        """Return each text's entities with their confidences.

        Args:
            scored: The texts with their logits.
            query: What to return after a text's entities, if anything.
        """

        def entities(batch: _ScoredBatch) -> Iterator[tuple[int, Entity]]:
            decoded = self.head.decode(batch.words, batch.logits)
            yield from self._entities(batch, decoded, self._calibration, Entity)
            if query.near_misses:
                left = self._left_out(batch, decoded, self._near_misses.temperature)
                yield from self._entities(batch, left, self._near_misses, NearMiss)
            if query.doubtful:
                yield from self._doubtful(batch, decoded, query)

        return self._by_text(scored, entities)

    def candidates(
        self, scored: Sequence[ScoredText], *, near_misses_at: float | None = None
    ) -> list[list[Candidate]]:
        """Return each text's decoded spans with no confidence yet, for fitting a calibration.

        Args:
            scored: The texts with their logits.
            near_misses_at: A temperature. With one, the near misses are returned instead.
        """

        def candidates(batch: _ScoredBatch) -> _Placed[Candidate]:
            found = self.head.decode(batch.words, batch.logits)
            if near_misses_at:
                found = self._left_out(batch, found, near_misses_at)
            if not found:
                return ()
            return zip(found.first.tolist(), self._describe(batch, found), strict=True)

        return self._by_text(scored, candidates)

    def _describe(self, batch: _ScoredBatch, found: Decoded) -> Candidates:
        familiarity = self.head.familiarity(batch.words, batch.logits)
        return describe(batch.words, found, familiarity, batch.skipped)

    def _entities(
        self,
        batch: _ScoredBatch,
        found: Decoded | None,
        calibration: Calibration,
        kind: type[Entity],
    ) -> _Placed[Entity]:
        if not found:
            return ()
        spans = self._describe(batch, found)
        confidences = calibration.confidence(spans).tolist()
        entities = map(kind, spans.texts, spans.labels, spans.starts, spans.ends, confidences)
        return zip(found.first.tolist(), entities, strict=True)

    def _left_out(
        self, batch: _ScoredBatch, decoded: Decoded | None, temperature: float
    ) -> Decoded | None:
        likely = self.head.likely_spans(batch.words, batch.logits, temperature, LOWEST)
        return near_misses(batch.words, likely, decoded, temperature)

    def _doubtful(
        self, scored: _ScoredBatch, decoded: Decoded | None, query: Query
    ) -> Iterator[tuple[int, Entity]]:
        batch, logits, _ = scored
        temperature = self.masking.temperature
        words = self.head.likely_words(batch, logits, query.doubtful, temperature, query.lowest)
        if decoded:
            masked = np.isin(decoded.labels, query.doubtful)
            inside = ranges(decoded.first[masked], decoded.stop[masked])[0]
            words = words.where(~np.isin(words.first, inside))
        for word, label, probability in zip(
            words.first.tolist(), words.labels.tolist(), words.probability.tolist(), strict=True
        ):
            start = batch.starts[word]
            written = batch.written[word]
            yield word, NearMiss(written, label, start, start + len(written), min(probability, 1))

    def _by_text(
        self, scored: Sequence[ScoredText], find: Callable[[_ScoredBatch], _Placed[T]]
    ) -> list[list[T]]:
        """Run `find` on batches of texts, and group what it gives by text."""
        by_text: list[list[T]] = [[] for _ in scored]
        for first_text in range(0, len(scored), _TEXTS_IN_A_BATCH):
            texts = []
            logits = []
            stages = []
            for text in scored[first_text : first_text + _TEXTS_IN_A_BATCH]:
                texts.append((text.text, text.sentences))
                logits += text.logits
                stages += text.stages or [self._last_stage] * len(text.logits)
            if not logits:
                continue
            words = WordBatch(texts)
            sentence_of = words.sentence_of.tolist()
            batch = _ScoredBatch(words, logits, self._last_stage - np.array(stages))
            for word, found in find(batch):
                by_text[first_text + words.text_numbers[sentence_of[word]]].append(found)
        return by_text
