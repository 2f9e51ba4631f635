"""The one path from raw text to entities."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from numbers import Real
from typing import Any, Self

import numpy as np

from surespan.artifacts.locate import ModelName, locate
from surespan.artifacts.manifest import Manifest
from surespan.backends.base import Backend, Device, Logits, run_rows
from surespan.backends.loading import check_references, encoder_for, open_model
from surespan.confidence import Candidate
from surespan.confidence.traits import DecodedSentence, with_traits
from surespan.errors import InputError
from surespan.heads.base import Head
from surespan.heads.context import MentionContext
from surespan.heads.mrc import Mrc
from surespan.heads.tagger import Tagger
from surespan.spans import Entity, Example, Span
from surespan.text.encoder import Sentence
from surespan.text.pieces import PieceTokenizer

# In characters. The mentions in one part of a text inform each other, and those of two do not.
PART = 100_000
# `extract` holds the words and logits of about this many characters at a time.
_AT_A_TIME = 300_000


@dataclass(frozen=True)
class ScoredText:
    """A text after the backend and before decoding, with its words' logits by sentence."""

    text: str
    sentences: list[Sentence]
    logits: list[Logits]


@dataclass(frozen=True)
class EncodedTexts:
    """Texts before the backend, each with its sentences."""

    texts: list[tuple[str, list[Sentence]]]

    @property
    def rows(self) -> list[list[int]]:
        return [w.pieces for _, sentences in self.texts for s in sentences for w in s.windows]

    def scored(self, logits: Iterable[Logits]) -> list[ScoredText]:
        """Join the windows' logits, `[pieces, tags]` for each of `rows`, into those of words."""
        outputs = iter(logits)

        def stitch(sentence: Sentence) -> Logits:
            return np.concatenate([next(outputs)[w.positions] for w in sentence.windows])

        return [
            ScoredText(text, sentences, [stitch(sentence) for sentence in sentences])
            for text, sentences in self.texts
        ]


@dataclass(frozen=True)
class Extraction:
    """An `extract` call that waits for the backend. Give `finish` the logits of each of `rows`."""

    rows: list[list[int]]
    finish: Callable[[Iterable[Logits]], list[list[Entity]]]


class Extractor:
    """Finds entities: text -> sentences -> words -> pieces -> windows -> backend -> spans.

    Evaluation, calibration, parity, bulk prediction and HTTP all go through it, so they agree.
    It keeps no state between calls, and threads may share one.
    """

    def __init__(self, manifest: Manifest, tokenizer: PieceTokenizer, backend: Backend) -> None:
        self.manifest = manifest
        self.backend = backend
        self.encoder = encoder_for(manifest, tokenizer)
        if manifest.scheme:
            self.head: Head = Tagger(manifest.tags, manifest.scheme, manifest.word_rule)
        else:
            self.head = Mrc(manifest.labels, manifest.word_rule)
        self._context = MentionContext(manifest.tags) if manifest.context_rule else None
        self.model_id = manifest.model_id(backend.precision)

    @classmethod
    def load(
        cls, model: ModelName, device: Device = "auto", precision: str = "auto", *, gpu: int = 0
    ) -> Self:
        """Open a model. A bundle runs on ONNX Runtime; the others need the [train] extra.

        Args:
            model: A bundle, a run, a checkpoint folder, a hub name or a BentoML model tag.
            device: "cpu", "cuda", or "auto" for a GPU if one works.
            precision: "fp32", "fp16", "int8", or "auto" for the bundle's fastest on the device.
            gpu: The number of the GPU that a bundle runs on.
        """
        location = locate(model)
        parts = open_model(location, device=device, precision=precision, gpu=gpu)
        if location.is_artifact:
            check_references(location, parts.manifest, parts.backend)
        return cls(*parts)

    @property
    def labels(self) -> list[str]:
        return list(self.manifest.labels)

    def extract(
        self,
        texts: Iterable[str],
        *,
        threshold: float | None = None,
        labels: Collection[str] | None = None,
        progress: bool = False,
    ) -> list[list[Entity]]:
        """Find the entities of each text.

        Args:
            texts: Texts of any length.
            threshold: The lowest confidence to return. Without one the model's stored thresholds
                apply, if it has any, and 0 returns everything.
            labels: The labels to return, or None for all.
            progress: Whether to show a bar on a terminal.

        Returns:
            For each text, its entities in order of position.
        """
        wanted = self._checked_filters(threshold, labels)
        listed = _checked(texts)
        found: list[list[Entity]] = [[] for _ in listed]
        for parts in self._in_turns(listed):
            encoded = EncodedTexts([(listed[index], sentences) for index, sentences in parts])
            extraction = self._extraction(encoded, threshold, wanted, None)
            logits = run_rows(self.backend, extraction.rows, progress=progress)
            for (index, _), entities in zip(parts, extraction.finish(logits), strict=True):
                found[index] += entities
        return found

    def start(
        self,
        texts: Iterable[str],
        *,
        threshold: float | None = None,
        labels: Collection[str] | None = None,
        observe: Callable[[str, list[Entity]], None] | None = None,
    ) -> Extraction:
        """Begin `extract`, for a caller that schedules the backend itself, as the service does.

        `observe` is given each text and its entities, before any threshold or filter.
        """
        wanted = self._checked_filters(threshold, labels)
        return self._extraction(self.encode(texts), threshold, wanted, observe)

    def _checked_filters(
        self, threshold: float | None, labels: Collection[str] | None
    ) -> frozenset[str] | None:
        """Check the filters, and return the labels as a set, however often each was named."""
        if isinstance(labels, Iterator):
            labels = list(labels)
        self.check_filters(threshold, labels)
        return None if labels is None else frozenset(labels)

    def _in_turns(self, texts: list[str]) -> Iterator[list[tuple[int, list[Sentence]]]]:
        """Yield a few parts at a time, each with the index of its text, so that memory is bound."""
        parts, size = [], 0
        for index, text in enumerate(texts):
            for _, part in groupby(self.encoder.sentences(text), _part_number):
                parts.append((index, list(part)))
                size += min(len(text), PART)
                if size >= _AT_A_TIME:
                    yield parts
                    parts, size = [], 0
        yield parts

    def _extraction(
        self,
        encoded: EncodedTexts,
        threshold: float | None,
        labels: frozenset[str] | None,
        observe: Callable[[str, list[Entity]], None] | None,
    ) -> Extraction:
        def finish(logits: Iterable[Logits]) -> list[list[Entity]]:
            found = [(scored.text, self.decode(scored)) for scored in encoded.scored(logits)]
            if observe:
                for text, entities in found:
                    observe(text, entities)
            return [self.select(entities, threshold, labels) for _, entities in found]

        return Extraction(encoded.rows, finish)

    def select(
        self, entities: Iterable[Entity], threshold: float | None, labels: Collection[str] | None
    ) -> list[Entity]:
        lowest = self.thresholds(threshold)
        return [
            entity
            for entity in entities
            if entity.confidence >= lowest.get(entity.label, 0)
            and (labels is None or entity.label in labels)
        ]

    def thresholds(self, threshold: float | None = None) -> dict[str, float]:
        """The lowest confidence by label: the one given, or else those stored with the model."""
        if threshold is not None:
            return dict.fromkeys(self.labels, threshold)
        stored = self.manifest.calibration.threshold
        return dict(stored.by_label) if stored else {}

    def check_filters(self, threshold: float | None, labels: Collection[str] | None) -> None:
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise InputError(f"threshold {threshold!r} is not a confidence. Give one from 0 to 1.")
        if isinstance(labels, str):
            raise InputError(f"labels is the string {labels!r}. Give a list: [{labels!r}].")
        if unknown := [label for label in labels or () if label not in self.manifest.labels]:
            raise InputError(
                f"the model has no label {unknown[0]!r:.60}. Choose from {', '.join(self.labels)}."
            )

    def score(self, texts: Iterable[str], *, progress: bool = False) -> list[ScoredText]:
        """Run the model, which is the costly half of `extract`. Any calibration can decode this."""
        encoded = self.encode(texts)
        return encoded.scored(run_rows(self.backend, encoded.rows, progress=progress))

    def encode(self, texts: Iterable[str]) -> EncodedTexts:
        """Cut texts into sentences, words, pieces and windows."""
        return EncodedTexts([(text, self.encoder.encode(text)) for text in _checked(texts)])

    def candidates(self, scored: ScoredText) -> list[Candidate]:
        """Decode the spans of a scored text, which no calibration changes."""
        candidates: list[Candidate] = []
        pairs = zip(scored.sentences, scored.logits, strict=True)
        for _, part in groupby(pairs, lambda pair: _part_number(pair[0])):
            sentences, logits = zip(*part, strict=True)
            adjusted = self._context.adjust(sentences, logits) if self._context else logits
            decoded = []
            for sentence, own, informed in zip(sentences, logits, adjusted, strict=True):
                if found := list(self.head.decode(scored.text, sentence, informed)):
                    decoded.append(DecodedSentence(sentence, found, self.head.familiarity(own)))
            candidates += with_traits(scored.text, decoded)
        return candidates

    def decode(self, scored: ScoredText) -> list[Entity]:
        """Return every entity of a scored text with its confidence, and apply no threshold."""
        candidates = self.candidates(scored)
        confidences = self.manifest.calibration.confidence(candidates).tolist()
        return [
            Entity(found.text, found.span.label, found.span.start, found.span.end, confidence)
            for found, confidence in zip(candidates, confidences, strict=True)
        ]

    def inexpressible(self, example: Example) -> list[Span]:
        """The gold spans that this model's words and head cannot express."""
        sentences = self.encoder.encode(example.text)
        return self.head.inexpressible(example.text, sentences, example.entities)

    def changed(self, **fields: Any) -> Self:
        """Return an extractor on the same loaded model, with these manifest fields replaced."""
        return type(self)(self.manifest.changed(**fields), self.encoder.tokenizer, self.backend)


def _part_number(sentence: Sentence) -> int:
    return sentence.words[0][0] // PART


def _checked(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes):
        raise InputError("texts is a single string. Give a list of texts: extract([text]).")
    if not isinstance(texts, Iterable):
        raise InputError(f"texts is {type(texts).__name__}. Give a list of texts.")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(f"texts[{index}] is {type(text).__name__}. Give a str for each text.")
    return listed
