"""Made-up corpora that a tiny model learns in seconds, with a letter for each name."""

import random

from surespan import Example, Span
from surespan.corpus import write_corpus

NAMES = {"PER": "ABC", "LOC": "DEF", "ORG": "GHJ", "ITEM": "KLM"}
_WORDS = ["the", "and", "in", "of", "to", "at", "for", "with", "on", "from"]


def examples(count, *, seed, present=NAMES, marked=NAMES):
    """Texts with three names of the labels `present`, of which only those `marked` have spans."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        text, spans = "", []
        for label in rng.choices(list(present), k=3):
            text += " ".join(rng.choices(_WORDS, k=2)) + " "
            if label in marked:
                spans.append(Span(len(text), len(text) + 1, label))
            text += rng.choice(NAMES[label]) + " "
        made.append(Example(text + "now", tuple(spans)))
    return made


def saved(path, count, **options):
    write_corpus(examples(count, seed=path.name, **options), path)
    return path
