"""A decoded corpus, in the form that every part of a calibration is fitted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Logits
from surespan.confidence import Candidate
from surespan.corpus import Corpus
from surespan.extractor import Extractor, ScoredText

FOLDS = 5
# Each has the numbers of some documents.
Groups = Sequence[NDArray[np.intp]]


@dataclass(frozen=True)
class Sample:
    """The predicted spans and the words, each with its truth and the number of its document.

    For the MRC head, a "word" is one of its yes-or-no choices.
    """

    candidates: list[Candidate]
    correct: NDArray[np.bool_]
    document: NDArray[np.intp]
    word_logits: Logits
    word_tags: NDArray[np.intp]
    word_document: NDArray[np.intp]
    # How much each span counts in a fit, and whether it is from a lower-case copy of a text.
    weight: NDArray[np.float64]
    is_copy: NDArray[np.bool_]

    @property
    def labels(self) -> NDArray[np.str_]:
        return np.array([candidate.span.label for candidate in self.candidates], dtype=np.str_)

    @property
    def documents(self) -> NDArray[np.intp]:
        """The documents that hold a prediction."""
        return np.unique(self.document)

    def candidates_at(self, spans: NDArray[np.bool_]) -> list[Candidate]:
        return list(compress(self.candidates, spans))

    def without(self, documents: NDArray[np.intp]) -> Self:
        """Drop the spans and the words of these documents."""
        spans = ~np.isin(self.document, documents)
        words = ~np.isin(self.word_document, documents)
        return self._where(spans, words)

    def originals(self) -> Self:
        """Drop the spans of lower-case copies."""
        every_word = np.ones(len(self.word_tags), dtype=np.bool_)
        return self._where(~self.is_copy, every_word)

    def as_copy(self) -> Self:
        """Mark the spans as copies, and drop the words, to which a temperature is fitted."""
        every_span = np.ones(len(self.correct), dtype=np.bool_)
        no_word = np.zeros(len(self.word_tags), dtype=np.bool_)
        return replace(self._where(every_span, no_word), is_copy=every_span)

    def folds(self, groups: Groups = ()) -> Iterator[tuple[Self, NDArray[np.bool_]]]:
        """Yield, for each fold of whole documents, the rest of the sample and the fold's spans.

        Args:
            groups: The documents of each fold. With none, they are dealt out at random.
        """
        shuffled = np.random.default_rng(0).permutation(self.documents)
        for held_out in groups or np.array_split(shuffled, FOLDS):
            yield self.without(held_out), np.isin(self.document, held_out)

    def _where(self, spans: NDArray[np.bool_], words: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            candidates=self.candidates_at(spans),
            correct=self.correct[spans],
            document=self.document[spans],
            weight=self.weight[spans],
            is_copy=self.is_copy[spans],
            word_logits=self.word_logits[words],
            word_tags=self.word_tags[words],
            word_document=self.word_document[words],
        )


def make_sample(
    extractor: Extractor,
    scored: Sequence[ScoredText],
    corpus: Corpus,
    document: NDArray[np.intp],
    *,
    near_misses_at: float | None = None,
) -> Sample:
    """Decode a scored corpus, and judge its spans and its words.

    Args:
        extractor: The model.
        scored: What `extractor.score` gives for the corpus's texts.
        corpus: The gold spans.
        document: The number of each example's document, `[examples]`.
        near_misses_at: A temperature at which to take the near misses in place of the spans.
    """
    decoded = extractor.decoder.candidates(scored, near_misses_at=near_misses_at)
    candidates, correct, span_document, weight = [], [], [], []
    word_logits, word_tags, word_document = [], [], []
    for number, text, found, example in zip(
        document, scored, decoded, corpus.examples, strict=True
    ):
        gold = example.entities
        gold_spans = set(gold)
        judged = set(extractor.labels) - corpus.silent_on(example, extractor.labels)
        for candidate in found:
            if candidate.span.label in judged:
                candidates.append(candidate)
                correct.append(candidate.span in gold_spans)
                span_document.append(number)
                weight.append(corpus.weight_of(example))
        targets = extractor.head.temperature_targets(
            text.text, text.sentences, text.logits, gold, judged
        )
        for logits, tags in targets:
            word_logits.append(logits)
            word_tags.append(tags)
            word_document.append(np.full(len(tags), number))

    return Sample(
        candidates=candidates,
        correct=np.array(correct, dtype=np.bool_),
        document=np.array(span_document, dtype=np.intp),
        word_logits=np.concatenate(word_logits),
        word_tags=np.concatenate(word_tags),
        word_document=np.concatenate(word_document),
        weight=np.array(weight, dtype=np.float64),
        is_copy=np.zeros(len(candidates), dtype=np.bool_),
    )


def joined(samples: Sequence[Sample], shares: Sequence[float]) -> Sample:
    """Join samples so that each has its share of the weight, however many spans it has."""
    candidates = []
    for sample in samples:
        candidates += sample.candidates
    arrays = {}
    for field in fields(Sample):
        if field.name != "candidates":
            arrays[field.name] = np.concatenate([getattr(sample, field.name) for sample in samples])

    sizes = np.array([len(sample.correct) for sample in samples])
    totals = np.array([sample.weight.sum() or 1 for sample in samples])
    weight = arrays["weight"] * np.repeat(shares / totals, sizes)
    # In all they count as much as the original spans, as copies are no new evidence.
    original_spans = (~arrays["is_copy"]).sum()
    arrays["weight"] = weight * original_spans / (weight.sum() or 1)
    return Sample(candidates, **arrays)
