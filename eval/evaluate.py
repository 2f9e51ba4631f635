"""Scoring a model on a labelled corpus."""

import logging
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surespan.backends.routing import answers_under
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
    """The scores of all labels together, and of each."""

    overall: Scores
    labels: dict[str, Scores]

    def as_dict(self) -> dict[str, Any]:
        labels = {label: asdict(scores) for label, scores in self.labels.items()}
        return {**asdict(self.overall), "labels": labels}


@dataclass(frozen=True)
class Slice:
    """The scores of the examples that have one value in a field."""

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
        """Return what `evaluate --json` prints. Metrics are fractions."""
        figures: dict[str, Any] = {"model": self.model}
        if not self.calibrated:
            figures["calibrated"] = False
        figures |= {
            "mc_dropout": self.mc_dropout,
            "examples": len(self.corpus.examples),
            **self.scores.as_dict(),
            "seqeval": self.seqeval,
            "intervals": self.intervals,
            "ece_floor": self.ece_floor,
            "sentence_ece": self.sentence_ece,
            "uncalibrated": asdict(self.uncalibrated.scores()),
            "conclusion": None,
            "explanation": None,
            "inexpressible": self.inexpressible,
            "mistakes": count_kinds(find_mistakes(self.entities, self.corpus.examples)),
            "thresholds": self.thresholds,
            "at_threshold": None,
            "masking": None,
            "near_misses": None,
            "by": self.by,
            "slices": {},
        }
        if self.conclusion:
            figures["conclusion"] = self.conclusion.confidence
            figures["explanation"] = self.conclusion.text
        if self.at_threshold:
            figures["at_threshold"] = self.at_threshold.as_dict()
        if self.masking:
            figures["masking"] = asdict(self.masking)
        if self.near_misses:
            figures["near_misses"] = asdict(self.near_misses)
        for value, part in self.slices.items():
            figures["slices"][value] = {**asdict(part.scores), "ece_floor": part.ece_floor}
        return figures


def evaluate(
    extractor: Extractor,
    corpus: Corpus,
    *,
    threshold: float | None = None,
    by: str | None = None,
    mc_dropout: int | None = None,
    seed: int = 0,
    masking: bool = False,
    only_shown: bool = False,
    resamples: int = RESAMPLES,
    progress: bool = False,
) -> Evaluation:
    """Score a model on a corpus.

    Args:
        extractor: The model.
        corpus: The labelled text.
        threshold: Also report at this one; by default, at those stored with the model.
        by: A field of the records to slice by.
        mc_dropout, seed: A number of passes with dropout to average, and their seed. They stand
            in for the model's calibration and thresholds, which were fitted to single passes.
        masking: Whether people are shown what `redact` masks, for a model with no recall goal.
        only_shown: Measure masking only if it is shown. With exits, it takes every layer.
        resamples: How many draws the intervals come from.
        progress: Whether to show a bar on a terminal.
    """
    corpus = silent_on_taught(extractor, corpus)
    labels = check_labels(extractor, corpus)
    extractor.check_filters(threshold, None)
    corpus.warn_if_biased()
    slice_values = corpus.field_values(by) if by else []
    document = corpus.document_numbers()
    if document.max() + 1 < FEWEST_DOCUMENTS:
        logger.warning("Intervals need %d documents or more to be trusted.", FEWEST_DOCUMENTS)

    plain = extractor.changed(calibration=Calibration(), lowest_confidence={})
    shows_masking = masking or extractor.decoder.masking.goal is not None
    masks = extractor.for_masking if shows_masking or not only_shown else None
    scored, for_masking = _score(extractor, masks or extractor, corpus.texts, progress=progress)
    uncalibrated = outcomes_of(plain, scored, corpus)
    model = extractor
    if mc_dropout is not None:
        model = plain
        scored = score_with_dropout(
            plain, corpus.texts, passes=mc_dropout, seed=seed, progress=progress
        )
    entities = entities_of(model, scored, corpus)
    outcomes = judge(entities, corpus.gold)

    thresholds = {}
    for label, lowest in model.thresholds(threshold).items():
        if label in labels:
            thresholds[label] = lowest
    at_threshold = None
    if thresholds:
        at_threshold = _breakdown(outcomes.at(thresholds), labels)

    evaluation = Evaluation(
        model=extractor.model_id,
        corpus=corpus,
        entities=entities,
        outcomes=outcomes,
        uncalibrated=uncalibrated,
        scores=_breakdown(outcomes, labels),
        intervals=bootstrap_intervals(outcomes, document, resamples=resamples),
        ece_floor=ece_floor(outcomes.confidence),
        sentence_ece=sentence_ece(outcomes, _sentence_numbers(scored, entities)),
        inexpressible=count_inexpressible(model, scored, corpus),
        thresholds=thresholds,
        at_threshold=at_threshold,
        by=by,
        slices=_slices(outcomes, slice_values),
        mc_dropout=mc_dropout,
        seqeval=seqeval_scores(corpus, entities),
        shows_masking=shows_masking,
        calibrated=extractor.manifest.is_calibrated,
    )
    if mc_dropout:
        return evaluation
    return replace(
        evaluation,
        masking=_masking(masks, for_masking, corpus, labels) if masks else None,
        near_misses=_near_misses(model, scored, corpus),
        conclusion=conclude(outcomes, uncalibrated, corpus, model.manifest),
    )


def _score(
    extractor: Extractor, masks: Extractor, texts: Sequence[str], *, progress: bool
) -> tuple[list[ScoredText], list[ScoredText]]:
    """Score texts at the model's effort and at the one that masks, in one pass."""
    if masks.manifest.routing == extractor.manifest.routing:
        own = extractor.score(texts, progress=progress)
        masking = list(own)
    else:
        encoded = extractor.encode(texts)
        traced = extractor.backend.trace(encoded.rows, progress=progress)
        own, masking = (
            encoded.scored(*answers_under(traced, model.manifest.routing.threshold))
            for model in (extractor, masks)
        )
    escaped = [index for index, text in enumerate(texts) if masks.encoder.read(text) != text]
    for index, scored in zip(escaped, masks.score([texts[at] for at in escaped]), strict=True):
        masking[index] = scored
    return own, masking


def _breakdown(outcomes: Outcomes, labels: list[str]) -> Breakdown:
    by_label = {label: outcomes.of_label(label).scores() for label in labels}
    return Breakdown(outcomes.scores(), by_label)


def _slices(outcomes: Outcomes, values: list[str]) -> dict[str, Slice]:
    """Score the examples of each value apart. `values` has one for each example, or none at all."""
    value_of_example = np.array(values, dtype=np.str_)
    slices = {}
    for value in np.unique(value_of_example):
        part = outcomes.of_examples(value_of_example == value)
        slices[str(value)] = Slice(part.scores(), ece_floor(part.confidence))
    return slices


def _masking(
    extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus, labels: list[str]
) -> MaskingScores:
    """Score masking, for the labels of the model's recall goal if the corpus can judge them."""
    goal = extractor.decoder.masking.goal
    if goal and set(goal.labels) <= set(labels):
        labels = goal.labels
    return measure_masking(extractor, scored, corpus, labels)


def _near_misses(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> Scores:
    near_misses = []
    for found in judged(extractor.decoder.decode(scored, Query(near_misses=True)), corpus):
        near_misses.append([entity for entity in found if entity.near_miss])
    return judge(near_misses, corpus.gold).scores()


def judged(found: Sequence[list[Entity]], corpus: Corpus) -> list[list[Entity]]:
    """Keep, of each example's entities, those with a label that it was labelled for."""
    kept = []
    for entities, example in zip(found, corpus.examples, strict=True):
        scope = corpus.scope_of(example)
        kept.append([entity for entity in entities if scope is None or entity.label in scope])
    return kept


def silent_on_taught(extractor: Extractor, corpus: Corpus) -> Corpus:
    """Make a corpus silent on the labels that it never uses and that the model was only taught.

    The files of a model that labels were added to are labelled for the new ones alone.
    """
    unused = set(extractor.manifest.taught_labels) - set(corpus.labels)
    if corpus.scope is not None or not unused:
        return corpus
    logger.info("%s has no %s, so it does not judge those.", corpus.name, ", ".join(sorted(unused)))
    return replace(corpus, scope=frozenset(extractor.labels) - unused)


def check_labels(extractor: Extractor, corpus: Corpus) -> list[str]:
    """Return the model's labels that the corpus can judge.

    Raises:
        InputError: If the corpus has a label that the model lacks, or holds predictions.
    """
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
    """Decode a scored corpus into each text's entities, of the labels that the corpus judges."""
    return judged(extractor.decode_all(scored), corpus)


def outcomes_of(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> Outcomes:
    """Decode a scored corpus, and judge its entities. No threshold applies.

    Args:
        extractor: The model, under the rules and the calibration to decode with.
        scored: What `extractor.score` gives for the corpus's texts.
        corpus: The gold spans.
    """
    return judge(entities_of(extractor, scored, corpus), corpus.gold)


def count_inexpressible(extractor: Extractor, scored: Sequence[ScoredText], corpus: Corpus) -> int:
    """Count the gold entities that no tagging of the model's words could give."""
    count = 0
    for item, spans in zip(scored, corpus.gold, strict=True):
        count += len(extractor.head.inexpressible(item.text, item.sentences, spans))
    return count


def _sentence_numbers(
    scored: Sequence[ScoredText], entities: Sequence[Sequence[Entity]]
) -> NDArray[np.intp]:
    """Return the number of each entity's sentence, counted through all the texts."""
    numbers = []
    before = 0
    for item, found in zip(scored, entities, strict=True):
        starts = [sentence.starts[0] for sentence in item.sentences]
        for entity in found:
            numbers.append(before + bisect_right(starts, entity.start))
        before += len(starts)
    return np.array(numbers, dtype=np.intp)
