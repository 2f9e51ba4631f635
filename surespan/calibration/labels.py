"""Fitting confidence to labelled corpora, on logits that are computed once."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from surespan.calibration import rules
from surespan.calibration.comparison import CorpusFit, compare_corpora
from surespan.calibration.data import CalibrationData
from surespan.calibration.kept import only_for, without_labels
from surespan.calibration.methods import NEEDS, Fitted, adjust, can_leave_out_each, fit_method
from surespan.calibration.near_misses import fit_near_misses
from surespan.calibration.prior import BIAS_PENALTY, prior_for
from surespan.calibration.recall import check_target_recall, fit_masking
from surespan.calibration.routing import Curve
from surespan.calibration.sample import Sample
from surespan.calibration.scorer import Scorer
from surespan.calibration.seen import seen_mentions
from surespan.calibration.thresholds import Goal, choose_thresholds, warn_of_dropped_thresholds
from surespan.confidence import Calibration, Method, Threshold
from surespan.confidence.efforts import AtEffort, Effort
from surespan.corpus import Corpus
from surespan.errors import GateError, InputError, check_choice
from surespan.eval.evaluate import check_labels, silent_on_taught
from surespan.eval.masking import MaskingScores, measure_masking
from surespan.eval.metrics import Scores
from surespan.extractor import Extractor

logger = logging.getLogger(__name__)

# For a new label, the old labels' calibrator is off by about 0.5 in log odds.
_NEW_LABEL_PENALTY = 4.0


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
    corpora: list[CorpusFit]
    # With a recall goal: what its threshold masks in the data.
    masking: MaskingScores | None = None
    # And what is masked with no goal, which shows what the goal costs.
    masking_without_goal: MaskingScores | None = None
    # For a model with several stages, whose rule was chosen anew.
    curve: Curve | None = None

    @property
    def shows_a_change(self) -> bool:
        """Whether `after` is held out, and has enough entities to be set beside `before`."""
        return self.held_out and self.after.predicted >= NEEDS["span"][0]


def fit_labels(
    extractor: Extractor,
    corpora: Corpus | Sequence[Corpus],
    *,
    method: Method = "auto",
    goal: Goal | None = None,
    target_recall: float | None = None,
    seen_in: Corpus | None = None,
    choose_rules: bool = False,
    upgrade: bool = False,
    scorer: Scorer | None = None,
    progress: bool = False,
) -> Fit:
    """Fit confidence to labelled text and, given a goal, thresholds. Earlier ones are dropped.

    A model with several stages is fitted at each effort, and the scores are for its present one.

    Args:
        extractor: The model. It is left as it is, and the result has a calibrated copy.
        corpora: One or several, which then count equally whatever their size.
        method: "auto" chooses by cross-validation.
        goal: The precision to find thresholds for.
        target_recall: The share of the mentions that `redact` is to mask.
        seen_in: The model's training corpus, whose mentions then become a feature.
        choose_rules: Pick by F1 first what a checkpoint does not say: word rule, scheme and so on.
        upgrade: Move to the newest rules first.
        scorer: One that already has some of this model's logits.
        progress: Whether to show a bar on a terminal.

    Raises:
        GateError: If the data cannot show that a goal is reached.
    """
    check_choice("method", method, get_args(Method))
    if isinstance(corpora, Corpus):
        corpora = [corpora]
    corpora = [silent_on_taught(extractor, corpus) for corpus in corpora]
    if target_recall is not None:
        _check_recall_goal(target_recall, corpora)
    labels = _judged_labels(extractor, corpora)
    kept = sorted(set(extractor.manifest.taught_labels) - set(labels))
    is_partial = bool(kept) and method != "none"
    if is_partial and seen_in:
        raise InputError(
            f"--seen-in would change the confidence of {', '.join(kept)} too, which the data does "
            "not judge. Leave it out, or give data that is labelled for them."
        )
    seen = seen_mentions(seen_in, extractor.manifest, method)
    scorer = scorer or Scorer(progress=progress)
    data = CalibrationData(corpora, scorer, keep_documents=goal is not None)

    model = rules.settle_rules(extractor, corpora, scorer, choose=choose_rules, upgrade=upgrade)
    data.report_inexpressible(model)
    warn_of_dropped_thresholds(model.manifest.calibration, goal)
    job = _Job(data, method, goal, seen, labels, kept if is_partial else [])
    fit = _fit_effort(extractor, model, job)
    calibrated = fit.extractor.changed(efforts=_other_efforts(model, job))

    if goal or target_recall:
        data.warn_of_missing_documents()
    if target_recall:
        return _with_recall_goal(replace(fit, extractor=calibrated), data, labels, target_recall)
    return replace(fit, extractor=_without_stale_recall_goal(calibrated, extractor))


@dataclass(frozen=True)
class _Job:
    """What is to be fitted at each effort: `labels`, while the calibration of `kept` stays."""

    data: CalibrationData
    method: Method
    goal: Goal | None
    seen: frozenset[str]
    labels: list[str]
    kept: list[str]


def _fit_effort(original: Extractor, model: Extractor, job: _Job) -> Fit:
    """Fit the confidence of `model`, which is `original` under the rules that were settled on."""
    data, labels = job.data, job.labels
    sample = data.sample(model)
    if job.kept:
        fitted = _fit_some_labels(model, data, sample, labels, job.kept)
    else:
        fitted = _fit_entities(model, data, sample, job.method, job.seen)
    confidence = fitted.confidence_of_originals(sample)
    before = data.outcomes(original)
    after = replace(data.outcomes(model), confidence=confidence)

    calibration = fitted.calibration
    at_threshold = None
    if job.goal:
        threshold = _fit_thresholds(model, job.goal, sample, confidence, labels)
        calibration = calibration.model_copy(update={"threshold": threshold})
        at_threshold = after.at(threshold.by_label).scores()

    calibrated = model.changed(calibration=calibration)
    if not fitted.is_fallback:
        near_misses = _fit_near_misses(model, data, calibration, job.method)
        calibrated = _with_record_of(data, calibrated, job.method).changed(near_misses=near_misses)
        if job.kept:
            calibrated = _with_kept_labels(calibrated, model, labels)
    return Fit(
        calibrated,
        before=before.scores(),
        after=after.scores(),
        held_out=fitted.held_out is not None,
        at_threshold=at_threshold,
        corpora=compare_corpora(data, (original, model), (before, after), fitted, sample),
    )


def _other_efforts(model: Extractor, job: _Job) -> dict[Effort, AtEffort]:
    """Fit each other effort of a model with several stages. One may miss the precision goal."""
    fitted: dict[Effort, AtEffort] = {}
    for effort in get_args(Effort):
        other = model.at(effort)
        if other is model:
            continue
        try:
            with _no_log():
                fit = _fit_effort(other, other, job)
        except GateError:
            logger.warning("Effort %s does not reach the goal, and cannot be chosen.", effort)
            with _no_log():
                fit = _fit_effort(other, other, replace(job, goal=None))
        fitted[effort] = fit.extractor.manifest.at_effort()
    return fitted


@contextmanager
def _no_log() -> Iterator[None]:
    """Keep a further fit from repeating what the first has said of the data."""
    package = logging.getLogger("surespan.calibration")
    level = package.level
    package.setLevel(logging.ERROR)
    try:
        yield
    finally:
        package.setLevel(level)


def _check_recall_goal(target: float, corpora: Sequence[Corpus]) -> None:
    check_target_recall(target)
    if len(corpora) > 1:
        raise InputError(
            f"--target-recall is for one kind of text, and --data names {len(corpora)} files. Give "
            "one that is a fair sample of what will be masked."
        )


def _judged_labels(extractor: Extractor, corpora: Sequence[Corpus]) -> list[str]:
    """Check that the corpora suit the model, and return the labels that any of them judges."""
    labels: set[str] = set()
    for corpus in corpora:
        labels.update(check_labels(extractor, corpus))
        corpus.require_entities()
        corpus.warn_if_biased()
    return sorted(labels)


def _fit_entities(
    model: Extractor, data: CalibrationData, sample: Sample, method: Method, seen: frozenset[str]
) -> Fitted:
    """Fit the entities' confidence, building on the model's span calibrator where that is fair."""
    old = model.manifest.calibration.model_copy(update={"threshold": None})
    base = None
    # One that has seen this data would win the cross-validation unfairly.
    if old.span and not old.span.seen and not seen and data.is_new_to(model.manifest):
        base = old
    prior = prior_for(model.manifest, is_cased=model.encoder.tokenizer.is_cased)
    may_start_afresh = not base and method in ("auto", "span")
    if prior and may_start_afresh and not can_leave_out_each(sample, data.documents):
        return adjust(sample, prior, bias_penalty=BIAS_PENALTY, seen=seen)
    return fit_method(sample, method, fallback=old, base=base, seen=seen, corpora=data.documents)


def _fit_some_labels(
    model: Extractor, data: CalibrationData, sample: Sample, labels: list[str], kept: list[str]
) -> Fitted:
    """Fit the confidence of `labels`, and leave that of `kept` and the temperature as they are."""
    old = model.manifest.calibration
    if not model.manifest.is_calibrated:
        logger.warning(
            "The model stays uncalibrated, like the one that it was trained from, as the data does "
            "not judge %s. Calibrate that one first, or this one on text with all of its labels.",
            ", ".join(kept),
        )
        return Fitted(old, None, is_fallback=True)
    logger.info("The calibration of %s stays as it is.", ", ".join(kept))
    # What was fitted to this very data would count it twice.
    anchor = without_labels(old, () if data.is_new_to(model.manifest) else labels)
    assert anchor.span is not None
    fitted = adjust(sample, anchor, bias_penalty=_NEW_LABEL_PENALTY, seen=anchor.span.seen)
    return replace(fitted, calibration=only_for(labels, fitted.calibration, anchor))


def _with_kept_labels(calibrated: Extractor, model: Extractor, labels: list[str]) -> Extractor:
    """Give the labels that were not fitted their near misses back, and keep their profiles."""
    old, new = model.manifest, calibrated.manifest
    near_misses = old.near_misses
    if new.near_misses and (old.near_misses is None or old.data != new.data):
        plain = Calibration(method="temperature", temperature=new.near_misses.temperature)
        near_misses = only_for(labels, new.near_misses, old.near_misses or plain)
    profiles = old.profiles
    if old.data != new.data:
        profiles = old.profiles + new.profiles
    return calibrated.changed(near_misses=near_misses, profiles=profiles)


def _fit_thresholds(
    model: Extractor, goal: Goal, sample: Sample, confidence: NDArray[np.float64], labels: list[str]
) -> Threshold:
    threshold = choose_thresholds(goal, sample.originals(), confidence, labels)
    if unjudged := sorted(set(model.labels) - set(labels)):
        logger.warning(
            "The data does not judge %s, which the goal leaves out.", ", ".join(unjudged)
        )
    return threshold


def _fit_near_misses(
    model: Extractor, data: CalibrationData, calibration: Calibration, method: Method
) -> Calibration | None:
    """Fit the near misses' confidence. With too few of them, one from other data stays."""
    if method not in ("auto", "span"):
        return None
    base = None
    if data.is_new_to(model.manifest):
        base = model.manifest.near_misses
    temperature = (base or calibration).temperature
    sample = data.sample(model, near_misses_at=temperature)
    return fit_near_misses(sample, temperature, base) or base


def _with_record_of(data: CalibrationData, calibrated: Extractor, method: Method) -> Extractor:
    """Store the data's fingerprint, and the profiles that `check` compares new text with."""
    fingerprints = {**calibrated.manifest.data, "calibration": data.fingerprint}
    if method == "none":
        # Raw scores that were asked for are uncalibrated. Those that won a fit are not.
        del fingerprints["calibration"]
    return calibrated.changed(data=fingerprints, profiles=data.profiles(calibrated))


def _with_recall_goal(fit: Fit, data: CalibrationData, labels: list[str], target: float) -> Fit:
    model = fit.extractor
    [corpus] = data.corpora
    # A label with no mention would be named in a promise that nothing has tested.
    mentioned = sorted(set(labels) & set(corpus.labels))
    masks = model.for_masking
    scored = data.scorer.score(masks, corpus)
    masking = fit_masking(masks, scored, corpus, mentioned, target)
    with_goal, without = (
        measure_masking(masks.changed(masking=setting), scored, corpus, mentioned)
        for setting in (masking, None)
    )
    model = model.changed(masking=masking)
    return replace(fit, extractor=model, masking=with_goal, masking_without_goal=without)


def _without_stale_recall_goal(calibrated: Extractor, original: Extractor) -> Extractor:
    if original.manifest.masking and original.manifest.rules() != calibrated.manifest.rules():
        logger.warning("The recall goal held under the old rules; --target-recall finds it anew.")
        return calibrated.changed(masking=None)
    return calibrated
