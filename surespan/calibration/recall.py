"""The masking threshold at which a share of the mentions can be shown to be masked.

As for precision, thresholds are tested in a fixed order up to the first that fails: here from the
lowest, which masks most.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from surespan.calibration.bounds import LEVEL, Counts, design_effect, lower_bound
from surespan.confidence.masking import Masking, RecallGoal
from surespan.corpus import Corpus
from surespan.errors import GateError, InputError
from surespan.eval.masking import Cover
from surespan.eval.sampling import FEWEST_DOCUMENTS
from surespan.extractor import Extractor, ScoredText

# Twenty steps in each factor of ten.
_GRID = [float(f"{threshold:.2g}") for threshold in np.logspace(-5, 0, 101)]
# Masking every word would reach any goal.
_MOST_OVER_MASKING = 0.5
# The bound is for text like the data, and text drifts. A missed name costs more than a masked
# word, so the threshold goes on down for as long as that masks only this share more of other words.
_MARGIN = 0.005
_MORE_DATA = (2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Evidence:
    """The levels of a `Cover`, and each mention's document."""

    of_mentions: NDArray[np.float64]
    document: NDArray[np.intp]
    of_words: NDArray[np.float64]

    def counts(self, threshold: float) -> tuple[Counts, Counts]:
        """Count the mentions of each document that has any, and those that are masked."""
        _, document = np.unique(self.document, return_inverse=True)
        return np.bincount(document), np.bincount(document, weights=self.of_mentions >= threshold)

    def over_masking(self, threshold: float) -> float:
        """Return the share of the other words that is masked."""
        return float((self.of_words >= threshold).sum() / max(len(self.of_words), 1))


def check_target_recall(target: float) -> None:
    if not 0 < target < 1:
        raise InputError(f"target recall {target} is not between 0 and 1. Give one such as 0.98.")


def fit_masking(
    extractor: Extractor,
    scored: Sequence[ScoredText],
    corpus: Corpus,
    labels: Sequence[str],
    target: float,
) -> Masking:
    """Find the masking threshold that can be shown to hide a share of the mentions.

    Args:
        extractor: The calibrated model.
        scored: What `extractor.score` gives for the corpus's texts.
        corpus: The gold mentions.
        labels: Those whose mentions are to be masked.
        target: The share, as a fraction.

    Raises:
        GateError: With what would help, if no threshold can.
    """
    extractor = extractor.changed(masking=None)
    cover = cover_of(extractor, scored, corpus, labels)
    evidence = Evidence(cover.of_mentions, corpus.document_numbers()[cover.example], cover.of_words)
    return Masking(
        temperature=extractor.decoder.masking.temperature,
        threshold=find_masking_threshold(evidence, target),
        goal=RecallGoal(target_recall=target, confidence_level=LEVEL, labels=list(labels)),
    )


def cover_of(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus, labels: Sequence[str]
) -> Cover:
    """Find what `redact` would mask, on the model's word alone, at every threshold."""
    mask = extractor.redactor(labels, threshold=_GRID[0])
    found = extractor.decoder.decode(scored, mask.query)
    masked = []
    for text, entities in zip(corpus.texts, found, strict=True):
        masked.append([(mark.start, mark.end, mark.score) for mark in mask.marks(text, entities)])
    return Cover.of(corpus, labels, masked)


def find_masking_threshold(evidence: Evidence, target: float) -> float:
    """Return a threshold that is shown to reach `target`, or raise GateError with a remedy."""
    out_of_reach = (
        f"recall {target} cannot be shown at {LEVEL:.0%} confidence, so nothing was written."
    )
    documents = len(np.unique(evidence.document))
    if documents < FEWEST_DOCUMENTS:
        raise GateError(
            f"{out_of_reach} That needs mentions in at least {FEWEST_DOCUMENTS} documents, and the "
            f"data has them in {documents}. Give more documents."
        )
    cost = {threshold: evidence.over_masking(threshold) for threshold in _GRID}
    grid = [threshold for threshold in _GRID[:-1] if cost[threshold] <= _MOST_OVER_MASKING]
    grid.append(_GRID[-1])
    unaided = evidence.counts(_GRID[-1])[1]
    found = None
    for threshold in grid:
        if _shown_recall(*evidence.counts(threshold), unaided) < target:
            break
        found = threshold
    if found is None:
        mentions, masked = evidence.counts(grid[0])
        raise GateError(f"{out_of_reach} {_remedy(mentions, masked, unaided, target)}")
    return min(threshold for threshold in grid if cost[threshold] <= cost[found] + _MARGIN)


def _shown_recall(mentions: Counts, masked: Counts, unaided: Counts) -> float:
    """Bound the masked share. `unaided` counts what is masked with no doubtful word.

    A few leaks cannot show how leaks cluster. So they are taken to cluster at least as the many
    unaided ones do, less by the root of how much rarer they are.
    """
    leaks, unaided_leaks = (mentions - masked).sum(), (mentions - unaided).sum()
    rarity = min(1, math.sqrt((leaks + 1) / max(unaided_leaks, 1)))
    effect = 1 + (design_effect(mentions, unaided) - 1) * rarity
    if leaks:
        effect = max(effect, design_effect(mentions, masked))
    return lower_bound(mentions, masked, effect)


def _remedy(mentions: Counts, masked: Counts, unaided: Counts, target: float) -> str:
    most = math.floor(1000 * _shown_recall(mentions, masked, unaided)) / 1000
    known = (
        f"With up to {_MOST_OVER_MASKING:.0%} of other words masked, so are {masked.sum():.0f} of "
        f"the {mentions.sum()} mentions, which shows at most {most}."
    )
    for times in _MORE_DATA:
        if _shown_recall(*np.tile([mentions, masked, unaided], times)) >= target:
            return (
                f"{known} Lower the target, or give at least {times} times as much data: "
                f"{times * mentions.sum()} mentions in {times * len(mentions)} documents."
            )
    return f"{known} More data would not help: lower the target, or train on text like this."
