"""Fitting confidence to a labelled corpus, on logits that are computed once."""

import logging
from dataclasses import dataclass
from typing import get_args

import numpy as np

from surespan.artifacts.manifest import Fingerprint
from surespan.confidence import Calibration, Method
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.eval.evaluate import check_labels, outcomes_of, targets_of
from surespan.eval.metrics import Scores
from surespan.eval.temperature import HIGHEST, tune_temperature
from surespan.extractor import Extractor, ScoredText
from surespan.tagger.head import IGNORED
from surespan.tagger.tags import possible_schemes
from surespan.text.words import WordRule

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """The calibrated extractor, and its scores on the calibration data before and after."""

    extractor: Extractor
    before: Scores
    after: Scores


def fingerprint(corpus: Corpus) -> Fingerprint:
    return Fingerprint(
        sha256=corpus.sha256(), examples=len(corpus.examples), entities=corpus.labels.total()
    )


def fit_calibration(
    extractor: Extractor,
    corpus: Corpus,
    *,
    method: Method = "temperature",
    choose_rules: bool = False,
    progress: bool = False,
) -> Fit:
    """With `choose_rules`, first pick the word rule and tag scheme that give the best F1."""
    if method not in get_args(Method):
        raise InputError(f"method {method!r} is unknown. Choose {' or '.join(get_args(Method))}.")
    corpus.require_entities()
    check_labels(extractor, corpus)
    if choose_rules:
        extractor, scored = _best_rules(extractor, corpus, progress)
    else:
        scored = extractor.score(corpus.texts, progress=progress)
    calibration = Calibration() if method == "none" else _fit_temperature(extractor, scored, corpus)
    calibrated = extractor.changed(
        calibration=calibration,
        data={**extractor.manifest.data, "calibration": fingerprint(corpus)},
    )
    return Fit(
        calibrated,
        before=outcomes_of(extractor, scored, corpus).scores(),
        after=outcomes_of(calibrated, scored, corpus).scores(),
    )


def _best_rules(
    extractor: Extractor, corpus: Corpus, progress: bool
) -> tuple[Extractor, list[ScoredText]]:
    """A checkpoint does not say how its training words were cut. Ties keep the present rules."""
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


def _fit_temperature(extractor: Extractor, scored: list[ScoredText], corpus: Corpus) -> Calibration:
    targets = targets_of(extractor, scored, corpus)
    left_out = sum(len(target.inexpressible) for target in targets)
    if left_out == corpus.labels.total():
        raise InputError(
            f"no entity in {corpus.name} starts and ends on the edges of the model's words. "
            "Check that offsets count code points from 0, with the end excluded."
        )
    if left_out:
        logger.warning(
            "The model's words cannot express %d of the entities in %s; the fit leaves them out.",
            left_out,
            corpus.name,
        )
    tags = np.concatenate([tags for target in targets for tags in target.tags])
    logits = np.concatenate([logits for item in scored for logits in item.logits])
    logits, tags = logits[tags != IGNORED], tags[tags != IGNORED]
    if (logits.argmax(axis=1) == tags).all():
        # The loss would fall all the way to the lowest temperature, and every confidence be 1.
        logger.warning(
            "The model makes no mistake on %s, so there is nothing to fit and it stays "
            "uncalibrated. Calibrate on more text, which the model was not trained on.",
            corpus.name,
        )
        return Calibration()
    temperature = tune_temperature(logits, tags)
    if temperature > 0.98 * HIGHEST:
        logger.warning("The temperature is at its limit: the model does not suit %s.", corpus.name)
    return Calibration(method="temperature", temperature=temperature)
