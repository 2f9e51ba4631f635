"""Fitting confidence to a labelled corpus, on logits that are computed once."""

import logging
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from surespan.confidence import Method
from surespan.confidence.features import mention_hash
from surespan.corpus import Corpus
from surespan.errors import InputError, check_choice
from surespan.eval.calibration.methods import fit_method
from surespan.eval.calibration.sample import FOLDS, make_sample
from surespan.eval.calibration.thresholds import Goal, choose_thresholds
from surespan.eval.evaluate import check_labels, outcomes_of
from surespan.eval.metrics import Scores
from surespan.extractor import Extractor, ScoredText
from surespan.tags import possible_schemes
from surespan.text.words import WordRule

logger = logging.getLogger(__name__)

# On fewer, one lucky entity would decide how all text is cut.
_ENTITIES_FOR_RULES = 20


@dataclass(frozen=True)
class Fit:
    """The calibrated extractor, and scores on the calibration data.

    `after` and `at_threshold` use cross-validated confidences if `held_out`.
    """

    extractor: Extractor
    before: Scores
    after: Scores
    held_out: bool
    at_threshold: Scores | None


def fit_calibration(
    extractor: Extractor,
    corpus: Corpus,
    *,
    method: Method = "auto",
    goal: Goal | None = None,
    seen_in: Corpus | None = None,
    choose_rules: bool = False,
    progress: bool = False,
) -> Fit:
    """Fit confidence and, given a goal, thresholds. Earlier thresholds are dropped.

    `seen_in` is the model's training corpus, whose mentions then become a feature. With
    `choose_rules`, the word rule and tag scheme that give the best F1 are picked first.
    """
    check_choice("method", method, get_args(Method))
    labels = check_labels(extractor, corpus)
    corpus.require_entities()
    seen = _mentions(seen_in, extractor, method) if seen_in else frozenset()
    if choose_rules and corpus.labels.total() >= _ENTITIES_FOR_RULES:
        extractor, scored = _best_rules(extractor, corpus, progress)
    else:
        scored = extractor.score(corpus.texts, progress=progress)

    document = corpus.document_numbers()
    if goal is None and document.max() < FOLDS:
        # A method can be chosen on sentences; only a claim about precision needs documents.
        document = np.arange(len(document))
    sample = make_sample(extractor, scored, corpus, document)
    old = extractor.manifest.calibration
    if old.threshold and goal is None:
        logger.warning("The old thresholds are dropped; --target-precision finds new ones.")
    fallback = old.model_copy(update={"threshold": None})
    data = extractor.manifest.data
    # One that has seen this data would win the cross-validation unfairly.
    is_base = (
        old.span and not (old.span.seen or seen) and data.get("calibration") != corpus.fingerprint()
    )
    fitted = fit_method(
        sample, method, fallback=fallback, base=fallback if is_base else None, seen=seen
    )

    before = outcomes_of(extractor, scored, corpus)
    calibration, held_out = fitted.calibration, fitted.held_out
    confidence = calibration.confidence(sample.candidates) if held_out is None else held_out
    after, at_threshold = replace(before, confidence=confidence), None
    if goal:
        threshold = choose_thresholds(goal, sample, confidence, labels)
        _warn_of_limits(corpus, sorted(set(extractor.labels) - set(labels)))
        calibration = calibration.model_copy(update={"threshold": threshold})
        at_threshold = after.at(threshold.by_label).scores()
    if fitted.calibration is not fallback:
        data = {**data, "calibration": corpus.fingerprint()}
    return Fit(
        extractor.changed(calibration=calibration, data=data),
        before=before.scores(),
        after=after.scores(),
        held_out=held_out is not None,
        at_threshold=at_threshold,
    )


def _warn_of_limits(corpus: Corpus, unjudged: list[str]) -> None:
    if unmarked := sum(example.document is None for example in corpus.examples):
        logger.warning(
            "%d examples name no document, and count as independent. If several share a source, "
            'the threshold is too low: give them a "document", or -DOCSTART- lines.',
            unmarked,
        )
    if unjudged:
        logger.warning("The data does not judge %s, which get no threshold.", ", ".join(unjudged))


def _mentions(train: Corpus, extractor: Extractor, method: Method) -> frozenset[str]:
    if method not in ("auto", "span"):
        raise InputError(f"--seen-in is a feature of the span calibrator, not of {method!r}.")
    if extractor.manifest.data.get("train") != train.fingerprint():
        raise InputError(
            f"{train.name} is not the corpus that `surespan train` trained this model on. Give "
            "that file to --seen-in, or leave the option out."
        )
    logger.warning("Hashed mentions let anyone with the model test who is in its training data.")
    return frozenset(
        mention_hash(example.text[span.start : span.end], span.label)
        for example in train.examples
        for span in example.entities
    )


def _best_rules(
    extractor: Extractor, corpus: Corpus, progress: bool
) -> tuple[Extractor, list[ScoredText]]:
    """Pick the word rule and scheme by F1, as a checkpoint names neither. Ties change nothing."""
    manifest = extractor.manifest
    candidates = []
    for rule in dict.fromkeys([manifest.word_rule, *get_args(WordRule)]):
        scored = extractor.changed(word_rule=rule).score(corpus.texts, progress=progress)
        for scheme in dict.fromkeys([manifest.scheme, *possible_schemes(manifest.tags)]):
            candidate = extractor.changed(word_rule=rule, scheme=scheme)
            f1 = outcomes_of(candidate, scored, corpus).scores().f1 or 0.0
            logger.info("F1 is %.2f with %s words and %s tags.", 100 * f1, rule, scheme)
            candidates.append((f1, candidate, scored))
    _, best, scored = max(candidates, key=lambda candidate: candidate[0])
    return best, scored
