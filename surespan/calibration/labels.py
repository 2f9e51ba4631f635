"""Fitting confidence to labelled corpora, on logits that are computed once."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from surespan.calibration import rules
from surespan.calibration.methods import Fitted, fit_method
from surespan.calibration.near_misses import fit_near_misses
from surespan.calibration.recall import check_target_recall, fit_masking
from surespan.calibration.sample import (
    FOLDS,
    Sample,
    joined,
    make_sample,
    report_inexpressible,
)
from surespan.calibration.thresholds import Goal, choose_thresholds
from surespan.confidence import Method
from surespan.confidence.features import mention_hash
from surespan.confidence.profile import Profile, profile_of
from surespan.corpus import Corpus
from surespan.corpus.dev_set import hold_out
from surespan.errors import InputError, check_choice
from surespan.eval.calibration.routing import Curve
from surespan.eval.evaluate import check_labels, entities_of
from surespan.eval.masking import MaskingScores, measure_masking
from surespan.eval.metrics import Outcomes, Scores, judge
from surespan.extractor import Extractor
from surespan.formatting import counted

logger = logging.getLogger(__name__)

# The weight of a corpus's lower-case copy beside its own. It shows what restored case is worth.
_COPY_SHARE = 0.2


@dataclass(frozen=True)
class CorpusFit:
    """One corpus's scores under the model as it was given, and as it is now."""

    name: str
    before: Scores
    after: Scores
    # Under a calibration that was fitted on the other corpora alone, if there are any.
    left_out: Scores | None
    # The F1 of its lower-case copy before and after, if case is restored now and was not.
    lower_case_f1: tuple[float, float] | None


@dataclass(frozen=True)
class Fit:
    """The calibrated extractor, and scores on all the calibration data and on each corpus.

    `after` and `at_threshold` use cross-validated confidences if `held_out`.
    """

    extractor: Extractor
    before: Scores
    after: Scores
    held_out: bool
    at_threshold: Scores | None
    corpora: list[CorpusFit] = field(default_factory=list)
    # With a recall goal: what its threshold masks in the data.
    masking: MaskingScores | None = None
    # For a cascade whose rule was chosen anew.
    curve: Curve | None = None


def fit_labels(
    extractor: Extractor,
    corpus: Corpus | Sequence[Corpus],
    *,
    method: Method = "auto",
    goal: Goal | None = None,
    target_recall: float | None = None,
    seen_in: Corpus | None = None,
    choose_rules: bool = False,
    upgrade: bool = False,
    scorer: rules.Scorer | None = None,
    progress: bool = False,
) -> Fit:
    """Fit confidence and, given a goal, thresholds. Earlier thresholds are dropped.

    Args:
        corpus: One or several, which then count equally whatever their size.
        target_recall: The share of the mentions that `redact` is to mask.
        seen_in: The model's training corpus, whose mentions then become a feature.
        choose_rules: Pick by F1 first what a checkpoint does not say: word rule, scheme and so on.
        upgrade: Move to the newest rules first.
        scorer: One that already has some of this model's logits.
    """
    check_choice("method", method, get_args(Method))
    if target_recall is not None:
        check_target_recall(target_recall)
    corpora = [corpus] if isinstance(corpus, Corpus) else list(corpus)
    labels = sorted({label for own in corpora for label in check_labels(extractor, own)})
    for own in corpora:
        own.require_entities()
        own.warn_if_biased()
    if target_recall and len(corpora) > 1:
        raise InputError(
            f"--target-recall is for one kind of text, and --data names {len(corpora)} files. Give "
            "one that is a fair sample of what will be masked."
        )
    whole = Corpus("the data", [example for own in corpora for example in own.examples])
    seen = _mentions(seen_in, extractor, method) if seen_in else frozenset()

    given, scorer = extractor, scorer or rules.Scorer(progress=progress)
    if upgrade:
        extractor = rules.with_newest_rules(extractor)
    if choose_rules and whole.labels.total() >= rules.FEWEST_ENTITIES:
        extractor = rules.choose_words(extractor, corpora, scorer)
    if upgrade or (choose_rules and extractor.manifest.sentence_rule != "prose/1"):
        extractor = extractor.changed(**rules.choose_case_and_context(extractor, corpora, scorer))

    documents = _document_numbers(corpora, by_example=goal is None)
    for own in corpora:
        report_inexpressible(extractor, scorer.score(extractor, own), own)
    sample = _sample(extractor, corpora, documents, scorer)
    old = extractor.manifest.calibration
    if old.threshold and goal is None:
        logger.warning("The old thresholds are dropped; --target-precision finds new ones.")
    fallback = old.model_copy(update={"threshold": None})
    data = extractor.manifest.data
    # One that has seen this data would win the cross-validation unfairly.
    is_new_data = data.get("calibration") != whole.fingerprint()
    is_base = old.span and not (old.span.seen or seen) and is_new_data
    fitted = fit_method(
        sample, method, fallback=fallback, base=fallback if is_base else None, seen=seen
    )

    calibration, originals = fitted.calibration, sample.originals()
    if fitted.held_out is None:
        confidence = calibration.confidence(originals.candidates)
    else:
        confidence = fitted.held_out[~sample.is_copy]
    before = _outcomes(given, corpora, scorer)
    after, at_threshold = (
        replace(_outcomes(extractor, corpora, scorer), confidence=confidence),
        None,
    )
    if goal:
        threshold = choose_thresholds(goal, originals, confidence, labels)
        if unjudged := sorted(set(extractor.labels) - set(labels)):
            logger.warning(
                "The data does not judge %s, which get no threshold.", ", ".join(unjudged)
            )
        calibration = calibration.model_copy(update={"threshold": threshold})
        at_threshold = after.at(threshold.by_label).scores()
    calibrated = extractor.changed(calibration=calibration)
    if fitted.calibration is not fallback:
        profiles = [_profile(calibrated, own, scorer) for own in corpora]
        data = {**data, "calibration": whole.fingerprint()}
        if method == "none":
            # Raw scores that were asked for are uncalibrated. Those that won a fit are not.
            del data["calibration"]
        calibrated = calibrated.changed(data=data, profiles=profiles)
        base = extractor.manifest.near_misses if is_new_data else None
        near_misses = None
        if method in ("auto", "span"):
            temperature = (base or calibration).temperature
            left_out_spans = _sample(extractor, corpora, documents, scorer, temperature)
            near_misses = fit_near_misses(left_out_spans, temperature, base) or base
        calibrated = calibrated.changed(near_misses=near_misses)

    if goal or target_recall:
        _warn_of_unmarked(whole)
    masked = None
    if target_recall:
        calibrated, masked = _with_recall_goal(
            calibrated, corpora[0], labels, target_recall, scorer
        )
    elif given.manifest.masking and given.manifest.rules() != calibrated.manifest.rules():
        logger.warning("The recall goal held under the old rules; --target-recall finds it anew.")
        calibrated = calibrated.changed(masking=None)

    fits = []
    source = np.repeat(range(len(corpora)), [len(own.examples) for own in corpora])
    for index, own in enumerate(corpora):
        now = after.of_examples(source == index)
        lower_case_f1 = None
        if extractor.manifest.case_rule and not given.manifest.case_rule:
            lower = [rules.in_lower_case(own)]
            lower_case_f1 = scorer.f1(given, lower), scorer.f1(extractor, lower)
        left_out = _left_out(fitted, sample, documents[index], now)
        was = before.of_examples(source == index).scores()
        fits.append(CorpusFit(own.name, was, now.scores(), left_out, lower_case_f1))
    return Fit(
        calibrated,
        before=before.scores(),
        after=after.scores(),
        held_out=fitted.held_out is not None,
        at_threshold=at_threshold,
        corpora=fits,
        masking=masked,
    )


def _with_recall_goal(
    extractor: Extractor, corpus: Corpus, labels: list[str], target: float, scorer: rules.Scorer
) -> tuple[Extractor, MaskingScores]:
    # A label with no mention would be named in a promise that nothing has tested.
    labels, scored = (
        [own for own in labels if own in corpus.labels],
        scorer.score(extractor, corpus),
    )
    extractor = extractor.changed(masking=fit_masking(extractor, scored, corpus, labels, target))
    return extractor, measure_masking(extractor, scored, corpus, labels)


def _document_numbers(corpora: Sequence[Corpus], *, by_example: bool) -> list[NDArray[np.intp]]:
    """Number the documents of each corpus, with no number in two of them."""
    numbered, first = [], 0
    for corpus in corpora:
        document = corpus.document_numbers()
        if by_example and document.max() < FOLDS:
            # A method can be chosen on sentences; only a claim about precision needs documents.
            document = np.arange(len(document))
        numbered.append(first + document)
        first += document.max() + 1
    return numbered


def _sample(
    extractor: Extractor,
    corpora: Sequence[Corpus],
    documents: Sequence[NDArray[np.intp]],
    scorer: rules.Scorer,
    near_misses_at: float | None = None,
) -> Sample:
    samples, shares = [], []
    for corpus, document in zip(corpora, documents, strict=True):
        scored = scorer.score(extractor, corpus)
        samples.append(
            make_sample(extractor, scored, corpus, document, near_misses_at=near_misses_at)
        )
        shares.append(1.0)
        lower = rules.in_lower_case(corpus)
        if extractor.manifest.case_rule and any(map(str.islower, lower.texts)):
            sources = document[:: rules.lower_case_step(corpus)]
            scored = scorer.score(extractor, lower)
            copy = make_sample(extractor, scored, lower, sources, near_misses_at=near_misses_at)
            samples.append(copy.as_copy())
            shares.append(_COPY_SHARE)
    return joined(samples, shares)


def _outcomes(extractor: Extractor, corpora: Sequence[Corpus], scorer: rules.Scorer) -> Outcomes:
    found = [entities_of(extractor, scorer.score(extractor, own), own) for own in corpora]
    return judge(chain(*found), chain(*(own.gold for own in corpora)))


def _profile(extractor: Extractor, corpus: Corpus, scorer: rules.Scorer) -> Profile:
    entities = extractor.decode_all(scorer.score(extractor, corpus))
    return profile_of(extractor.encoder.tokenizer, corpus.texts, entities)


def _left_out(
    fitted: Fitted, sample: Sample, documents: NDArray[np.intp], outcomes: Outcomes
) -> Scores | None:
    """Score one corpus, whose spans are `outcomes`, under a fit on the other corpora."""
    own = np.isin(sample.document, documents)
    if fitted.refit is None or own.all():
        return None
    others = sample.where(~own, ~np.isin(sample.word_document, documents))
    candidates = list(compress(sample.candidates, own & ~sample.is_copy))
    return replace(outcomes, confidence=fitted.refit(others).confidence(candidates)).scores()


def _warn_of_unmarked(corpus: Corpus) -> None:
    if unmarked := sum(example.document is None for example in corpus.examples):
        logger.warning(
            "%s no document, and each counts as independent. If several share a source, "
            'the goal may be missed: give them a "document", or -DOCSTART- lines.',
            counted(unmarked, "example names", "examples name"),
        )


def _mentions(train: Corpus, extractor: Extractor, method: Method) -> frozenset[str]:
    if method not in ("auto", "span"):
        raise InputError(f"--seen-in is a feature of the span calibrator, not of {method!r}.")
    learnt = extractor.manifest.data.get("train")
    if learnt != train.fingerprint() and train.labels:
        # Given no dev set, `train` learnt from a part of this corpus.
        with suppress(InputError):
            train = hold_out(train)[0]
    if learnt != train.fingerprint():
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
