"""The labelled corpora of one fit, and what a model makes of them."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from surespan.artifacts.manifest import Manifest
from surespan.calibration.rules import in_lower_case, lower_case_step
from surespan.calibration.sample import FOLDS, Sample, joined, make_sample
from surespan.calibration.scorer import Scorer
from surespan.confidence.profile import Profile, profile_of
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.evaluate import count_inexpressible, entities_of
from surespan.eval.metrics import Outcomes, judge
from surespan.extractor import Extractor
from surespan.formatting import counted
from surespan.spans import Entity, Example

logger = logging.getLogger(__name__)

# The weight of a corpus's lower-case copy beside the corpus. It shows what restored case is worth.
_COPY_SHARE = 0.2
# The share of gold entities that the model's words may miss before a calibration is unusable.
_MANY_INEXPRESSIBLE = 0.05


class CalibrationData:
    """Corpora that are read as one. Each method takes the model under the rules to read them by.

    Args:
        corpora: The labelled text.
        scorer: Runs the model, and remembers its logits.
        keep_documents: Whether a document stays in one fold even if its corpus has too few to
            cross-validate. A method can be chosen on sentences; a claim about precision cannot.
    """

    def __init__(self, corpora: Sequence[Corpus], scorer: Scorer, *, keep_documents: bool) -> None:
        self.corpora = corpora
        self.scorer = scorer
        # For each corpus, the number of each example's document. No number is in two corpora.
        self.documents = _number_documents(corpora, keep_documents)
        examples: list[Example] = []
        for corpus in corpora:
            examples += corpus.examples
        self._whole = Corpus("the data", examples)
        self.fingerprint = self._whole.fingerprint()

    def is_new_to(self, manifest: Manifest) -> bool:
        """Tell whether the model's present calibration was fitted to other data."""
        return manifest.data.get("calibration") != self.fingerprint

    def sample(self, model: Extractor, *, near_misses_at: float | None = None) -> Sample:
        """Return the judged spans of all corpora, or else their near misses at a temperature.

        A model that restores case is also judged on a lower-case copy of each corpus.
        """

        def sample_of(corpus: Corpus, document: NDArray[np.intp]) -> Sample:
            scored = self.scorer.score(model, corpus)
            return make_sample(model, scored, corpus, document, near_misses_at=near_misses_at)

        samples = []
        shares = []
        for corpus, document in zip(self.corpora, self.documents, strict=True):
            samples.append(sample_of(corpus, document))
            shares.append(corpus.weight)
            lower = in_lower_case(corpus)
            if model.manifest.case_rule and any(text.islower() for text in lower.texts):
                samples.append(sample_of(lower, document[:: lower_case_step(corpus)]).as_copy())
                shares.append(_COPY_SHARE * corpus.weight)
        return joined(samples, shares)

    def outcomes(self, model: Extractor) -> Outcomes:
        """Judge the model's entities. The examples are numbered through all corpora."""
        entities: list[list[Entity]] = []
        for corpus in self.corpora:
            entities += entities_of(model, self.scorer.score(model, corpus), corpus)
        return judge(entities, self._whole.gold)

    def profiles(self, model: Extractor) -> list[Profile]:
        profiles = []
        for corpus in self.corpora:
            entities = model.decode_all(self.scorer.score(model, corpus))
            profiles.append(profile_of(model.encoder.tokenizer, corpus.texts, entities))
        return profiles

    def report_inexpressible(self, model: Extractor) -> None:
        """Warn of gold entities that the model's words cannot express, or raise if all are such."""
        for corpus in self.corpora:
            count = count_inexpressible(model, self.scorer.score(model, corpus), corpus)
            _report_inexpressible(count, corpus)

    def warn_of_missing_documents(self) -> None:
        if unmarked := sum(example.document is None for example in self._whole.examples):
            logger.warning(
                "%s no document, and each counts as independent. If several share a source, "
                'the goal may be missed: give them a "document", or -DOCSTART- lines.',
                counted(unmarked, "example names", "examples name"),
            )


def _number_documents(corpora: Sequence[Corpus], keep_documents: bool) -> list[NDArray[np.intp]]:
    numbered = []
    first = 0
    for corpus in corpora:
        document = corpus.document_numbers()
        if not keep_documents and document.max() < FOLDS:
            document = np.arange(len(document))
        numbered.append(first + document)
        first += document.max() + 1
    return numbered


def _report_inexpressible(count: int, corpus: Corpus) -> None:
    total = corpus.labels.total()
    if count == total:
        raise InputError(
            f"no entity in {corpus.name} starts and ends on the edges of the model's words. "
            "Give more text, and check that offsets count code points from 0 and exclude the end."
        )
    if count > _MANY_INEXPRESSIBLE * total:
        logger.warning(
            "WARNING: the model's words cannot express %d of the %d entities in %s. The right "
            "answer at each such place counts as wrong, so every confidence will be too low. Do "
            "not use this calibration before `surespan inspect --model` has shown you why.",
            count,
            total,
            corpus.name,
        )
    elif count:
        logger.warning(
            "The model's words cannot express %d of the entities in %s.", count, corpus.name
        )
