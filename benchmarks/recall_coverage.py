"""How often does a threshold from --target-recall really mask that share?

    python benchmarks/recall_coverage.py MODEL CORPUS --labels PER --documents 100 --targets 0.98

The corpus stands for the population. Each trial draws whole documents from it with replacement,
finds the threshold on them, and measures the masked share on the whole corpus. The model keeps its
temperature, which `calibrate` would fit on the same draw.
"""

import argparse
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from surespan import Extractor, GateError
from surespan.calibration.recall import Evidence, cover_of, find_masking_threshold
from surespan.corpus import read_corpus
from surespan.eval.masking import Cover

TRIALS = 200


def draw(cover: Cover, document_of: NDArray[np.intp], chosen: NDArray[np.intp]) -> Evidence:
    """A document that is drawn twice counts as two."""
    of_mentions, of_words = document_of[cover.example], document_of[cover.word_example]
    mentions = [cover.of_mentions[of_mentions == document] for document in chosen]
    words = [cover.of_words[of_words == document] for document in chosen]
    numbers = np.repeat(np.arange(len(chosen)), list(map(len, mentions)))
    return Evidence(np.concatenate(mentions), numbers, np.concatenate(words))


def coverage(cover: Cover, document_of: NDArray[np.intp], size: int, target: float) -> Counter[str]:
    rng, tally = np.random.default_rng(0), Counter({"reached": 0, "missed": 0, "out of reach": 0})
    for _ in range(TRIALS):
        evidence = draw(cover, document_of, rng.choice(np.unique(document_of), size))
        try:
            threshold = find_masking_threshold(evidence, target)
        except GateError:
            tally["out of reach"] += 1
            continue
        tally["reached" if (cover.of_mentions >= threshold).mean() >= target else "missed"] += 1
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--labels", nargs="+", required=True)
    parser.add_argument("--documents", type=int, nargs="+", required=True)
    parser.add_argument("--targets", type=float, nargs="+", required=True)
    arguments = parser.parse_args()
    extractor, corpus = Extractor.load(arguments.model), read_corpus(arguments.data)
    whole = cover_of(extractor, extractor.score(corpus.texts), corpus, arguments.labels)
    for level in (1, 0.3, 0.1, 0.03, 0.01, 0.003):
        masked, other = (whole.of_mentions >= level).mean(), (whole.of_words >= level).mean()
        print(f"threshold {level}: {masked:.2%} of mentions, {other:.2%} of other words")
    for documents in arguments.documents:
        for goal in arguments.targets:
            counts = coverage(whole, corpus.document_numbers(), documents, goal)
            print(f"{documents} documents, target {goal}: {dict(counts)}")
