"""Choosing by F1 how a model reads text: its words, its tag scheme, case and context."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surespan.calibration.scorer import Scorer
from surespan.corpus import Corpus
from surespan.extractor import Extractor
from surespan.tags import possible_schemes
from surespan.text.sentences import PROSE
from surespan.text.words import FINE, TREEBANK

logger = logging.getLogger(__name__)

# On fewer, one lucky entity would decide how all text is read.
_FEWEST_ENTITIES = 20
# Case and context serve text that a dev set seldom has, so they may cost it this much F1.
_HARMLESS = 0.003
# About how many entities of a corpus are also read in lower case.
_LOWER_CASE_ENTITIES = 1_000
_CASE_RULE = "vocabulary/1"
_CONTEXT_RULE = "mentions/1"


def lower_case_step(corpus: Corpus) -> int:
    return max(1, corpus.labels.total() // _LOWER_CASE_ENTITIES)


def in_lower_case(corpus: Corpus) -> Corpus:
    """Copy one example in every `lower_case_step` in lower case, with the same offsets."""
    lowered = []
    for example in corpus.examples[:: lower_case_step(corpus)]:
        # The one letter whose lower case is longer.
        text = example.text.replace("İ", "i")
        lowered.append(replace(example, text=text.lower()))
    return replace(corpus, examples=lowered)


def settle_rules(
    extractor: Extractor, corpora: Sequence[Corpus], scorer: Scorer, *, choose: bool, upgrade: bool
) -> Extractor:
    """Return the model under the rules that its confidence is to be fitted under.

    Args:
        extractor: The model, under the rules that it has now.
        corpora, scorer: The labelled text that decides, and what runs the model on it.
        choose: Whether to pick the rules that a checkpoint does not name.
        upgrade: Whether to move to the newest version of each rule.
    """
    if upgrade:
        extractor = with_newest_rules(extractor)
    if choose and _has_enough_entities(corpora):
        extractor = _choose_words(extractor, corpora, scorer)
    # A stored run with the first sentence rule gets case and context only by an upgrade.
    if upgrade or (choose and extractor.manifest.sentence_rule != "prose/1"):
        extractor = extractor.changed(**choose_case_and_context(extractor, corpora, scorer))
    return extractor


def with_newest_rules(extractor: Extractor) -> Extractor:
    """Move to the newest version of the sentence rule, and of the model's kind of word rule."""
    is_treebank = extractor.manifest.word_rule.startswith("treebank/")
    return extractor.changed(sentence_rule=PROSE, word_rule=TREEBANK if is_treebank else FINE)


def choose_case_and_context(
    extractor: Extractor, corpora: Sequence[Corpus], scorer: Scorer
) -> dict[str, Any]:
    """Choose the case rule and the context rule. Each is on unless it does harm.

    Args:
        extractor: The model. The two rules that it has now do not count.
        corpora, scorer: The labelled text that decides, and what runs the model on it.

    Returns:
        The manifest's fields `case_rule` and `context_rule`.
    """
    rules: dict[str, Any] = {"case_rule": None, "context_rule": None}
    if not _has_enough_entities(corpora):
        return rules
    is_cased = extractor.encoder.tokenizer.is_cased
    if is_cased and _case_helps(extractor.changed(**rules), corpora, scorer):
        rules["case_rule"] = _CASE_RULE
    is_tagger = extractor.manifest.head == "tagger"
    if is_tagger and _context_is_harmless(extractor.changed(**rules), corpora, scorer):
        rules["context_rule"] = _CONTEXT_RULE
    return rules


def _has_enough_entities(corpora: Sequence[Corpus]) -> bool:
    return sum(corpus.labels.total() for corpus in corpora) >= _FEWEST_ENTITIES


def _choose_words(extractor: Extractor, corpora: Sequence[Corpus], scorer: Scorer) -> Extractor:
    """Pick the word rule and scheme, as a checkpoint names neither. Ties change nothing."""
    manifest = extractor.manifest
    rivals = ["fine/1", "treebank/1"] if manifest.word_rule.endswith("/1") else [FINE, TREEBANK]
    word_rules = dict.fromkeys([manifest.word_rule, *rivals])
    schemes = dict.fromkeys([manifest.scheme, *possible_schemes(manifest.tags)])
    best = extractor
    best_f1 = 0.0
    for word_rule in word_rules:
        for scheme in schemes:
            candidate = extractor.changed(word_rule=word_rule, scheme=scheme)
            f1 = scorer.f1(candidate, corpora)
            logger.info("F1 is %.2f with %s words and %s tags.", 100 * f1, word_rule, scheme)
            if f1 > best_f1:
                best = candidate
                best_f1 = f1
    return best


def _case_helps(without: Extractor, corpora: Sequence[Corpus], scorer: Scorer) -> bool:
    restoring = without.changed(case_rule=_CASE_RULE)
    lowered = [in_lower_case(corpus) for corpus in corpora]
    gain = scorer.f1(restoring, corpora) - scorer.f1(without, corpora)
    lower_case_gain = scorer.f1(restoring, lowered) - scorer.f1(without, lowered)
    # A model that has learnt to read lower case is not helped even there.
    is_on = gain >= -_HARMLESS and lower_case_gain > max(0, -gain)
    logger.info(
        "Restoring case changes F1 by %+.2f, and in lower case by %+.2f: it is %s.",
        100 * gain,
        100 * lower_case_gain,
        "on" if is_on else "off",
    )
    return is_on


def _context_is_harmless(without: Extractor, corpora: Sequence[Corpus], scorer: Scorer) -> bool:
    in_context = without.changed(context_rule=_CONTEXT_RULE)
    gain = scorer.f1(in_context, corpora) - scorer.f1(without, corpora)
    is_on = gain >= -_HARMLESS
    logger.info(
        "Context from other mentions changes F1 by %+.2f: it is %s.",
        100 * gain,
        "on" if is_on else "off",
    )
    return is_on
