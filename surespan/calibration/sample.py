"""A decoded corpus, in the form that every part of a calibration is fitted on."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surespan.backends.base import Logits
from surespan.confidence import Candidate
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.evaluate import count_inexpressible
from surespan.extractor import Extractor, ScoredText

logger = logging.getLogger(__name__)

FOLDS = 5
_MANY_INEXPRESSIBLE = 0.05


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

    def where(self, spans: NDArray[np.bool_], words: NDArray[np.bool_]) -> Self:
        return replace(
            self,
            candidates=list(compress(self.candidates, spans)),
            correct=self.correct[spans],
            document=self.document[spans],
            weight=self.weight[spans],
            is_copy=self.is_copy[spans],
            word_logits=self.word_logits[words],
            word_tags=self.word_tags[words],
            word_document=self.word_document[words],
        )

    def originals(self) -> Self:
        return self.where(~self.is_copy, np.ones(len(self.word_tags), dtype=np.bool_))

    def as_copy(self) -> Self:
        """Mark the spans as copies, and drop the words, to which a temperature is fitted."""
        spans = np.ones(len(self.correct), dtype=np.bool_)
        return replace(self.where(spans, np.zeros(len(self.word_tags), np.bool_)), is_copy=spans)

    def folds(self) -> Iterator[tuple[Self, NDArray[np.bool_]]]:
        """Yield, for each fold of whole documents, the rest of the sample and the fold's spans."""
        shuffled = np.random.default_rng(0).permutation(self.documents)
        for held_out in np.array_split(shuffled, FOLDS):
            spans = np.isin(self.document, held_out)
            yield self.where(~spans, ~np.isin(self.word_document, held_out)), spans


def make_sample(
    extractor: Extractor,
    scored: Sequence[ScoredText],
    corpus: Corpus,
    document: NDArray[np.intp],
    *,
    near_misses_at: float | None = None,
) -> Sample:
    """Decode a scored corpus and judge its spans, or else its near misses at a temperature.

    `document[i]` numbers example i's document.
    """
    found = [
        (index, candidate)
        for index, own in enumerate(
            extractor.decoder.candidates(scored, near_misses_at=near_misses_at)
        )
        for candidate in own
        if corpus.judges(candidate.span.label)
    ]
    gold = [set(spans) for spans in corpus.gold]
    judged = [label for label in extractor.labels if corpus.judges(label)]
    choices = [
        (number, *choice)
        for number, item, spans in zip(document, scored, corpus.gold, strict=True)
        for choice in extractor.head.temperature_targets(
            item.text, item.sentences, item.logits, spans, judged
        )
    ]
    documents, logits, tags = zip(*choices, strict=True)
    return Sample(
        candidates=[candidate for _, candidate in found],
        correct=np.array([candidate.span in gold[i] for i, candidate in found], dtype=np.bool_),
        document=document[[index for index, _ in found]],
        word_logits=np.concatenate(logits),
        word_tags=np.concatenate(tags),
        word_document=np.repeat(documents, list(map(len, tags))),
        weight=np.ones(len(found)),
        is_copy=np.zeros(len(found), dtype=np.bool_),
    )


def joined(samples: Sequence[Sample], shares: Sequence[float]) -> Sample:
    """Join samples so that each has its share of the weight, however many spans it has."""
    arrays = {
        own.name: np.concatenate([getattr(sample, own.name) for sample in samples])
        for own in fields(Sample)
        if own.name != "candidates"
    }
    sizes = np.array([len(sample.correct) for sample in samples])
    weight = np.repeat(shares / np.maximum(sizes, 1), sizes)
    # In all they count as much as the original spans, as copies are no new evidence.
    arrays["weight"] = weight * (~arrays["is_copy"]).sum() / (weight.sum() or 1)
    return Sample([candidate for sample in samples for candidate in sample.candidates], **arrays)


def report_inexpressible(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus
) -> None:
    count = count_inexpressible(extractor, scored, corpus)
    if count == corpus.labels.total():
        raise InputError(
            f"no entity in {corpus.name} starts and ends on the edges of the model's words. "
            "Give more text, and check that offsets count code points from 0 and exclude the end."
        )
    if count > _MANY_INEXPRESSIBLE * corpus.labels.total():
        logger.warning(
            "WARNING: the model's words cannot express %d of the %d entities in %s. The right "
            "answer at each such place counts as wrong, so every confidence will be too low. Do "
            "not use this calibration before `surespan inspect --model` has shown you why.",
            *(count, corpus.labels.total(), corpus.name),
        )
    elif count:
        logger.warning(
            "The model's words cannot express %d of the entities in %s.", count, corpus.name
        )
