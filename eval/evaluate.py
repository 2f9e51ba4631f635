"""Scoring a model on a labelled corpus."""

import logging
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surespan.confidence import Calibration
from surespan.corpus import Corpus
from surespan.decoder import Query
from surespan.eval.conclusion import Conclusion, conclude
from surespan.eval.dropout import score_with_dropout
from surespan.eval.masking import MaskingScores, measure_masking
from surespan.eval.metrics import Outcomes, Scores, judge, sentence_ece
from surespan.eval.mistakes import count_kinds, find_mistakes
from surespan.eval.sampling import (
    FEWEST_DOCUMENTS,
    RESAMPLES,
    Interval,
    bootstrap_intervals,
    ece_floor,
)
from surespan.eval.word_tags import seqeval_scores
from surespan.extractor import Extractor, ScoredText
from surespan.spans import Entity

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Breakdown:
    overall: Scores
    labels: dict[str, Scores]

    def as_dict(self) -> dict[str, Any]:
        labels = {label: asdict(scores) for label, scores in self.labels.items()}
        return {**asdict(self.overall), "labels": labels}


@dataclass(frozen=True)
class Slice:
    scores: Scores
    ece_floor: float | None


@dataclass(frozen=True)
class Evaluation:
    """A model's figures on a corpus. All but `at_threshold` are without any threshold."""

    model: str
    corpus: Corpus
    entities: list[list[Entity]]
    outcomes: Outcomes
    uncalibrated: Outcomes
    scores: Breakdown
    intervals: dict[str, Interval | None]
    ece_floor: float | None
    sentence_ece: float | None
    # Gold entities that no tagging of the model's words could give. Each counts as a miss.
    inexpressible: int
    # By label; empty if the model has no default threshold and none was given.
    thresholds: dict[str, float]
    at_threshold: Breakdown | None
    by: str | None
    slices: dict[str, Slice]
    # The number of passes, if confidences come from MC dropout.
    mc_dropout: int | None = None
    # seqeval's strict precision, recall and F1, where the corpus has words and tags.
    seqeval: dict[str, float] | None = None
    # What `redact` does, and how the near misses score. MC dropout has neither.
    masking: MaskingScores | None = None
    near_misses: Scores | None = None
    # Whether people are shown `masking`, as the model has a recall goal or they asked.
    shows_masking: bool = False
    calibrated: bool = True
    # MC dropout has none, as its confidences are not those that the model gives.
    conclusion: Conclusion | None = None

    @property
    def overall(self) -> Scores:
        return self.scores.overall

    def as_dict(self) -> dict[str, Any]:
        stamp: dict[str, Any] = {"model": self.model}
        if not self.calibrated:
            stamp["calibrated"] = False
        return stamp | {
            "mc_dropout": self.mc_dropout,
            "examples": len(self.corpus.examples),
            **self.scores.as_dict(),
            "seqeval": self.seqeval,
            "intervals": self.intervals,
            "ece_floor": self.ece_floor,
            "sentence_ece": self.sentence_ece,
            "uncalibrated": asdict(self.uncalibrated.scores()),
            "conclusion": self.conclusion and self.conclusion.confidence,
            "explanation": self.conclusion and self.conclusion.text,
            "inexpressible": self.inexpressible,
            "mistakes": count_kinds(find_mistakes(self.entities, self.corpus.examples)),
            "thresholds": self.thresholds,
            "at_threshold": self.at_threshold and self.at_threshold.as_dict(),
            "masking": self.masking and asdict(self.masking),
            "near_misses": self.near_misses and asdict(self.near_misses),
            "by": self.by,
            "slices": {
                value: {**asdict(part.scores), "ece_floor": part.ece_floor}
                for value, part in self.slices.items()
            },
        }


def evaluate(
    extractor: Extractor,
    corpus: Corpus,
    *,
    threshold: float | None = None,
    by: str | None = None,
    mc_dropout: int | None = None,
    seed: int = 0,
    masking: bool = False,
    resamples: int = RESAMPLES,
    progress: bool = False,
) -> Evaluation:
    """Score a model on a corpus. The arguments are those of `pipelines.evaluate.evaluate`.

    `mc_dropout` passes, drawn from `seed`, stand in for the model's calibration and thresholds,
    which were fitted to single passes.
    """
    labels = check_labels(extractor, corpus)
    extractor.check_filters(threshold, None)
    corpus.warn_if_biased()
    values = np.array(corpus.field_values(by) if by else [], dtype=np.str_)
    document = corpus.document_numbers()
    if document.max() + 1 < FEWEST_DOCUMENTS:
        logger.warning("Intervals need %d documents or more to be trusted.", FEWEST_DOCUMENTS)
    model, plain = extractor.model_id, extractor.changed(calibration=Calibration())
    calibrated = extractor.manifest.is_calibrated
    scored = single = extractor.score(corpus.texts, progress=progress)
    if mc_dropout is not None:
        extractor = plain
        scored = score_with_dropout(
            plain, corpus.texts, passes=mc_dropout, seed=seed, progress=progress
        )
    entities = entities_of(extractor, scored, corpus)
    outcomes, raw = judge(entities, corpus.gold), outcomes_of(plain, single, corpus)
    conclusion = None if mc_dropout else conclude(outcomes, raw, corpus, extractor.manifest)

    def breakdown(part: Outcomes) -> Breakdown:
        return Breakdown(part.scores(), {label: part.of_label(label).scores() for label in labels})

    thresholds = {k: v for k, v in extractor.thresholds(threshold).items() if k in labels}
    parts = {str(value): outcomes.of_examples(values == value) for value in np.unique(values)}
    return Evaluation(
        model=model,
        corpus=corpus,
        entities=entities,
        outcomes=outcomes,
        uncalibrated=raw,
        scores=breakdown(outcomes),
        intervals=bootstrap_intervals(outcomes, document, resamples=resamples),
        ece_floor=ece_floor(outcomes.confidence),
        sentence_ece=sentence_ece(outcomes, _sentence_numbers(scored, entities)),
        inexpressible=count_inexpressible(extractor, scored, corpus),
        thresholds=thresholds,
        at_threshold=breakdown(outcomes.at(thresholds)) if thresholds else None,
        by=by,
        slices={k: Slice(part.scores(), ece_floor(part.confidence)) for k, part in parts.items()},
        mc_dropout=mc_dropout,
        seqeval=seqeval_scores(corpus, entities),
        masking=None if mc_dropout else _masking(extractor, scored, corpus, labels),
        near_misses=None if mc_dropout else _near_misses(extractor, scored, corpus),
        shows_masking=masking or extractor.decoder.masking.goal is not None,
        calibrated=calibrated,
        conclusion=conclusion,
    )


def _masking(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus, labels: list[str]
) -> MaskingScores:
    """For the labels of the model's recall goal, if it has one that the corpus can judge."""
    goal = extractor.decoder.masking.goal
    if goal and set(goal.labels) <= set(labels):
        labels = goal.labels
    return measure_masking(extractor, scored, corpus, labels)


def _near_misses(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> Scores:
    found = extractor.decoder.decode(scored, Query(near_misses=True))
    judged = ([e for e in own if e.near_miss and corpus.judges(e.label)] for own in found)
    return judge(judged, corpus.gold).scores()


def check_labels(extractor: Extractor, corpus: Corpus) -> list[str]:
    """Return the model's labels that the corpus can judge. Predictions can judge none."""
    corpus.require_gold()
    if corpus.scope is not None:
        extractor.check_filters(None, corpus.scope)
    corpus.require_labels_within(
        extractor.labels,
        remedy="Rename the others with --label-map, or name those to keep with --labels.",
    )
    labels = [label for label in extractor.labels if corpus.judges(label)]
    if corpus.scope is None and (absent := sorted(set(labels) - set(corpus.labels))):
        logger.warning(
            "%s has no entity labelled %s, so any that the model finds counts as a mistake. If "
            "it was not labelled for them, name the labels that it has with --labels.",
            corpus.name,
            ", ".join(absent),
        )
    return labels


def entities_of(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus
) -> list[list[Entity]]:
    return [[e for e in own if corpus.judges(e.label)] for own in extractor.decode_all(scored)]


def outcomes_of(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> Outcomes:
    return judge(entities_of(extractor, scored, corpus), corpus.gold)


def count_inexpressible(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> int:
    return sum(
        len(extractor.head.inexpressible(item.text, item.sentences, spans))
        for item, spans in zip(scored, corpus.gold, strict=True)
    )


def _sentence_numbers(
    scored: Sequence[ScoredText], entities: Sequence[Sequence[Entity]]
) -> NDArray[np.intp]:
    numbers: list[int] = []
    before = 0
    for item, found in zip(scored, entities, strict=True):
        starts = [sentence.starts[0] for sentence in item.sentences]
        numbers += [before + bisect_right(starts, entity.start) for entity in found]
        before += len(starts)
    return np.array(numbers, dtype=np.intp)
