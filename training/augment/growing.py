"""Growing a corpus to a size, whichever augmenters write the new examples."""

import logging
import random
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Protocol

from surespan.artifacts.locate import Location
from surespan.corpus import Corpus
from surespan.errors import InputError
from surespan.extractor import Extractor
from surespan.extras import require
from surespan.spans import Example
from surespan.training.augment.case import CaseChanger
from surespan.training.augment.edits import Edit, apply_edits, edges_inside_words
from surespan.training.augment.mentions import MentionReplacer
from surespan.training.config import AugmentConfig, Augmenter

logger = logging.getLogger(__name__)

# An augmenter is given up on once it has made this many tries for each example that it kept.
_TRIES = 50
_LEAST_ROUND = 32


class Rewriter(Protocol):
    """What an augmenter implements."""

    # What a corpus must have for it to change anything.
    needs: str

    def can_change(self, example: Example) -> bool:
        """Tell whether the example has anything to replace."""

    def edits(self, examples: Sequence[Example], rng: random.Random) -> list[list[Edit]]:
        """Draw edits for each example, in order of position and not overlapping.

        Args:
            examples: Those for which `can_change` is true.
            rng: The only source of chance.
        """


def new_examples(
    corpus: Corpus,
    config: AugmentConfig,
    *,
    encoder: Location | None = None,
    progress: bool = False,
) -> list[Example]:
    """Make new examples, by each augmenter its share. Each differs from its source.

    Args:
        corpus: The examples to start from.
        config: The augmenters, and how many times as large the corpus is to be.
        encoder: The model to be trained, which MELM uses if it can.
        progress: Show a progress bar while MELM is fine-tuned.
    """
    wanted = round(len(corpus.examples) * (config.augment_size - 1))
    new: list[Example] = []
    for name, share in _dealt(wanted, config.augmenters).items():
        if not share:
            continue
        tagger = None
        if name == "melm" and config.melm_filter:
            tagger = Extractor.load(config.melm_filter, device=config.device)
            corpus.require_labels_within(tagger.labels, owner="melm_filter")
        rewriter = _rewriter(name, corpus, config, encoder, progress)
        rng = random.Random(f"{config.seed} {name}")
        new += _grow(name, rewriter, corpus, share, rng, tagger)
        logger.info("Augmentation (%s) added %d examples.", name, share)
    return new


def _dealt(wanted: int, shares: Mapping[Augmenter, float]) -> dict[Augmenter, int]:
    """Divide a number by shares. What is left over goes to the largest remainders."""
    exact = {name: wanted * share / sum(shares.values()) for name, share in shares.items()}
    counts = {name: int(count) for name, count in exact.items()}
    by_remainder = sorted(exact, key=lambda name: counts[name] - exact[name])
    for name in by_remainder[: wanted - sum(counts.values())]:
        counts[name] += 1
    return counts


def _rewriter(
    name: Augmenter, corpus: Corpus, config: AugmentConfig, encoder: Location | None, progress: bool
) -> Rewriter:
    if name == "mr":
        return MentionReplacer(corpus.examples, config.augment_rate)
    if name == "case":
        return CaseChanger()
    # The other augmenters need extras, and are imported once those are known to be installed.
    if name == "melm":
        require("torch", "transformers", extra="train", purpose="melm")
        from surespan.training.augment.melm import Melm

        return Melm(corpus, config, encoder=encoder, progress=progress)
    require("sklearn", extra="eval", purpose=name)
    from surespan.training.augment.wordnet import WordNet
    from surespan.training.augment.words import SynonymReplacer, WordReplacer

    if name == "sr":
        return SynonymReplacer(WordNet.find(config.wordnet), config.augment_rate)
    return WordReplacer(corpus.examples, config.augment_rate)


def _grow(
    name: Augmenter,
    rewriter: Rewriter,
    corpus: Corpus,
    wanted: int,
    rng: random.Random,
    tagger: Extractor | None,
) -> list[Example]:
    """Make `wanted` examples, which pass the `tagger` as a filter if there is one.

    No example is used as a source twice before each has been used once.
    """
    usable = [example for example in corpus.examples if rewriter.can_change(example)]
    if not usable:
        raise InputError(
            f"{name} finds nothing to replace in {corpus.name}: it needs {rewriter.needs}. "
            "Choose another augmenter."
        )
    rng.shuffle(usable)
    turns = cycle(usable)
    tries = 0
    kept: list[Example] = []
    while len(kept) < wanted:
        if tries > _TRIES * (len(kept) + _LEAST_ROUND):
            remedy = "Use a better melm_filter, or none" if tagger else "Choose another augmenter"
            raise InputError(
                f"{name} gave {len(kept)} usable examples in {tries} tries, and {wanted} are "
                f"wanted. {remedy}."
            )
        sources = list(islice(turns, max(wanted - len(kept), _LEAST_ROUND)))
        tries += len(sources)
        made = []
        for old, edits in zip(sources, rewriter.edits(sources, rng), strict=True):
            new = apply_edits(old, edits)
            if new.text != old.text and edges_inside_words(new) <= edges_inside_words(old):
                made.append(new)
        if tagger:
            made = _labelled_alike(made, tagger, corpus)
        kept += made
    return kept[:wanted]


def _labelled_alike(examples: list[Example], tagger: Extractor, corpus: Corpus) -> list[Example]:
    """Keep the examples in which `tagger` finds exactly the gold spans."""
    texts = [example.text for example in examples]
    found = tagger.extract(texts, threshold=0, labels=list(corpus.labels))
    kept = []
    for example, entities in zip(examples, found, strict=True):
        silent = corpus.silent_on(example, tagger.labels)
        spans = {entity.span for entity in entities if entity.label not in silent}
        if spans == set(example.entities):
            kept.append(example)
    return kept
