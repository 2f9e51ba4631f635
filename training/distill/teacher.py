"""The teacher's outputs, kept on disk, and the student's rows that point into them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from surespan.backends import pytorch
from surespan.errors import InputError
from surespan.extractor import Extractor, ScoredText
from surespan.heads.base import IGNORED
from surespan.heads.tagger import Tagger
from surespan.io.files import atomic_binary_file
from surespan.records import digest
from surespan.spans import Example
from surespan.text.encoder import Sentence, Window
from surespan.training.engine.precision import mixed_precision
from surespan.training.rows import TrainingRow

CACHE_FILES = "teacher-*.npy"
_TEXTS_IN_A_CHUNK = 2_000


class CachedTeacher:
    """Scores texts a chunk at a time. A chunk's file is named after its rows and the weights.

    Args:
        teacher: A model on PyTorch.
        folder: Where the chunks' logits are kept.
        sources: The files that the texts came from. No one who cannot read those can read these.
        mixed: Whether to run in bf16 where the device has it.
    """

    def __init__(
        self,
        teacher: Extractor,
        folder: Path,
        *,
        sources: Sequence[Path],
        mixed: bool,
    ) -> None:
        self._teacher = teacher
        self._folder = folder
        self._mixed = mixed
        self._sources = sources

    def run(self, rows: Sequence[Sequence[int]]) -> list[NDArray[np.float32]]:
        """Return the teacher's logits `[pieces, tags]` for each row, past the cache."""
        backend = self._teacher.backend
        with mixed_precision(pytorch.model_of(backend).device, wanted=self._mixed):
            return backend.run(rows).logits

    def chunks(self, texts: Sequence[str]) -> Iterator[list[ScoredText]]:
        """Yield the scored texts, and run the teacher only for chunks that are not on disk."""
        for start in range(0, len(texts), _TEXTS_IN_A_CHUNK):
            encoded = self._teacher.encode(texts[start : start + _TEXTS_IN_A_CHUNK])
            if not encoded.rows:
                yield encoded.scored([])
                continue
            key = digest([self._teacher.manifest.weights_sha256, encoded.rows])
            path = self._folder / CACHE_FILES.replace("*", key[:32])
            if not path.exists():
                with atomic_binary_file(path, sources=self._sources) as stream:
                    np.save(stream, np.concatenate(self.run(encoded.rows)))
            yield encoded.scored([_stored_logits(path)])


def _stored_logits(path: Path) -> NDArray[np.float32]:
    try:
        logits: NDArray[np.float32] = np.load(path, allow_pickle=False)
    except (ValueError, EOFError):
        raise InputError(f"{path} is damaged, or holds more than numbers. Delete it.") from None
    return logits


class Lessons:
    """The student's rows. Each piece's `gold` is its word's place in `targets`, and its gold tag.

    Every piece has a target, so that a row's doubt needs no knowledge of where its words start.
    Those that frame a row have the first: the teacher's mean logits for a word outside entities.
    """

    def __init__(self, teacher: Extractor) -> None:
        self._teacher = teacher
        self.rows: list[TrainingRow] = []
        self._logits: list[NDArray[np.float32]] = []
        self._words = 1

    def add(self, scored: ScoredText, gold: Example | None = None) -> None:
        """Add the rows of a text that the teacher has scored, with its gold if it has any."""
        tags = self._gold_tags(scored, gold)
        sentences = zip(scored.sentences, scored.logits, tags, strict=True)
        for sentence, logits, sentence_tags in sentences:
            for window in sentence.windows:
                words = self._word_of_each_piece(sentence, window)
                by_piece = np.column_stack([words + self._words, sentence_tags[words]])
                by_piece[words < 0] = 0, IGNORED
                self.rows.append(TrainingRow(window.pieces, list(range(len(words))), by_piece))
            self._logits.append(logits)
            self._words += len(logits)

    def _gold_tags(self, scored: ScoredText, gold: Example | None) -> Sequence[NDArray[np.int64]]:
        """Return the tag of each word, by sentence."""
        if gold is None:
            return [np.full(len(logits), IGNORED) for logits in scored.logits]
        head = self._teacher.head
        assert isinstance(head, Tagger)
        return head.targets(gold.text, scored.sentences, gold.entities).tags

    def targets(self) -> NDArray[np.float32]:
        """Return the teacher's logits `[1 + words, tags]`, with those for the frame first."""
        logits = np.concatenate(self._logits)
        outside = self._teacher.manifest.tags.index("O")
        likeliest = logits[:, outside] - logits.max(axis=1)
        frame = logits[likeliest == likeliest.max()].mean(axis=0, keepdims=True)
        return np.concatenate([frame, logits])

    def _word_of_each_piece(self, sentence: Sentence, window: Window) -> NDArray[np.intp]:
        """Number each piece's word, with -1 for the frame and around the window's words."""
        words = np.full(len(window.pieces), -1)
        room = len(window.pieces) - len(self._teacher.encoder.tokenizer.closing)
        for word, position in zip(window.words, window.positions, strict=True):
            words[position : min(position + sentence.piece_counts[word], room)] = word
        return words
