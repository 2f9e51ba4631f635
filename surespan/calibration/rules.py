"""Choosing by F1 how a model reads text: its words, its tag scheme, case and context."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surespan.backends.base import Logits, run_rows
from surespan.corpus import Corpus
from surespan.eval.evaluate import outcomes_of
from surespan.extractor import Extractor, ScoredText
from surespan.tags import possible_schemes

logger = logging.getLogger(__name__)

# On fewer, one lucky entity would decide how all text is read.
FEWEST_ENTITIES = 20
# Case and context serve text that a dev set seldom has, so they may cost it this much F1.
_HARMLESS = 0.003
# About how many entities of a corpus are also read in lower case.
_LOWER_CASE_ENTITIES = 1_000


class Scorer:
    """Scores corpora under several rules of one model, and runs each distinct row only once."""

    def __init__(self, *, progress: bool = False) -> None:
        self._progress = progress
        self._known: dict[tuple[int, ...], Logits] = {}

    def score(self, extractor: Extractor, corpus: Corpus) -> list[ScoredText]:
        encoded = extractor.encode(corpus.texts)
        rows = list(map(tuple, encoded.rows))
        new = [row for row in dict.fromkeys(rows) if row not in self._known]
        logits = run_rows(extractor.backend, new, progress=self._progress)
        self._known.update(zip(new, logits, strict=True))
        return encoded.scored(self._known[row] for row in rows)

    def f1(self, extractor: Extractor, corpora: Sequence[Corpus]) -> float:
        """The mean F1 over the corpora."""
        scores = [outcomes_of(extractor, self.score(extractor, c), c).scores() for c in corpora]
        return sum(score.f1 or 0.0 for score in scores) / len(scores)


def lower_case_step(corpus: Corpus) -> int:
    return max(1, corpus.labels.total() // _LOWER_CASE_ENTITIES)


def in_lower_case(corpus: Corpus) -> Corpus:
    """Copy one example in every `lower_case_step` in lower case, with the same offsets."""
    examples = corpus.examples[:: lower_case_step(corpus)]
    # The one letter whose lower case is longer.
    lowered = [replace(e, text=e.text.replace("İ", "i").lower()) for e in examples]
    return replace(corpus, examples=lowered)


def with_newest_rules(extractor: Extractor) -> Extractor:
    """Move to the newest version of the sentence rule, and of the model's kind of word rule."""
    kind = extractor.manifest.word_rule.partition("/")[0]
    return extractor.changed(sentence_rule="prose/2", word_rule=f"{kind}/2")


def choose_words(extractor: Extractor, corpora: Sequence[Corpus], scorer: Scorer) -> Extractor:
    """Pick the word rule and scheme, as a checkpoint names neither. Ties change nothing."""
    manifest = extractor.manifest
    version = manifest.word_rule.partition("/")[2]
    candidates = []
    for rule in dict.fromkeys([manifest.word_rule, f"fine/{version}", f"treebank/{version}"]):
        for scheme in dict.fromkeys([manifest.scheme, *possible_schemes(manifest.tags)]):
            candidate = extractor.changed(word_rule=rule, scheme=scheme)
            f1 = scorer.f1(candidate, corpora)
            logger.info("F1 is %.2f with %s words and %s tags.", 100 * f1, rule, scheme)
            candidates.append((f1, candidate))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def choose_case_and_context(
    extractor: Extractor, corpora: Sequence[Corpus], scorer: Scorer
) -> dict[str, Any]:
    """Return the manifest's `case_rule` and `context_rule`: each is on unless it does harm."""
    rules: dict[str, Any] = {"case_rule": None, "context_rule": None}
    entities = sum(corpus.labels.total() for corpus in corpora)
    if entities < FEWEST_ENTITIES:
        return rules

    def gain(change: dict[str, str], texts: Sequence[Corpus]) -> float:
        without = scorer.f1(extractor.changed(**rules), texts)
        return scorer.f1(extractor.changed(**rules | change), texts) - without

    if extractor.encoder.tokenizer.is_cased:
        case = {"case_rule": "vocabulary/1"}
        written, lower = gain(case, corpora), gain(case, list(map(in_lower_case, corpora)))
        # A model that has learnt to read lower case is not helped even there.
        is_on = written >= -_HARMLESS and lower > max(0, -written)
        changes = "Restoring case changes F1 by %+.2f, and in lower case by %+.2f: it is %s."
        logger.info(changes, 100 * written, 100 * lower, "on" if is_on else "off")
        if is_on:
            rules |= case
    if extractor.manifest.head == "tagger":
        context = {"context_rule": "mentions/1"}
        written = gain(context, corpora)
        is_on = written >= -_HARMLESS
        changes = "Context from other mentions changes F1 by %+.2f: it is %s."
        logger.info(changes, 100 * written, "on" if is_on else "off")
        if is_on:
            rules |= context
    return rules
