"""What `check`, `review` and `calibrate --verdicts` find, with gold labels as the answers.

python tools/review_study.py MODEL CORPUS [CORPUS ...]
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surespan import Entity, Extractor
from surespan.confidence.drift import compare
from surespan.confidence.profile import profile_of
from surespan.corpus import read_corpus
from surespan.eval.calibration.adjustment import fit_adjustment
from surespan.eval.metrics import calibration_errors, judge
from surespan.eval.sampling import ece_floor
from surespan.formatting import points
from surespan.review.answers import Answers
from surespan.review.assessment import assess

SENTENCES, CHECKS, FITS, REVIEWS = 300, 200, 20, 1_000


def familiar_share(
    extractor: Extractor, texts: Sequence[str], found: Sequence[list[Entity]], *, in_a_row: bool
) -> float:
    rng, familiar = np.random.default_rng(0), 0
    for _ in range(CHECKS):
        chosen = rng.choice(len(texts), SENTENCES, replace=False)
        if in_a_row:
            chosen = rng.integers(len(texts) - SENTENCES + 1) + np.arange(SENTENCES)
        own = [texts[i] for i in chosen], [found[i] for i in chosen]
        profile = profile_of(extractor.encoder.tokenizer, *own)
        familiar += compare(profile, extractor.manifest.profiles).familiar is not False
    return familiar / CHECKS


def ece_after(population: Answers, count: int) -> tuple[float, float]:
    """The mean ECE on the rest after fitting to `count` answers, and its sampling floor."""
    rng, figures = np.random.default_rng(0), []
    for _ in range(FITS):
        drawn = rng.permutation(len(population)) < count
        rest = population.take(~drawn)
        confidence = fit_adjustment(population.take(drawn)).confidence(rest)
        figures.append((calibration_errors(confidence, rest.correct)[0], ece_floor(confidence)))
    ece, floor = np.mean(figures, axis=0)
    return ece, floor


def conclusions(population: Answers, *, calibrated: bool, go_on: bool) -> Counter[str]:
    """Review 100 entities. If `calibrated`, each is right with just the chance that it claims."""
    rng, counts = np.random.default_rng(0), Counter[str]()
    for _ in range(REVIEWS):
        queue, count = population.take(rng.permutation(len(population))), 100
        if calibrated:
            queue = replace(queue, correct=rng.random(len(queue)) < queue.confidence)
        while True:
            assessment = assess(queue.take(np.arange(min(count, len(queue)))))
            if not (go_on and assessment.more and count < len(queue)):
                break
            count += assessment.more
        counts[assessment.conclusion] += 1
    return counts


def study(extractor: Extractor, name: str) -> None:
    corpus = read_corpus(name)
    found = extractor.extract(corpus.texts, threshold=0, progress=True)
    print(corpus.name)
    for in_a_row in (False, True):
        share = familiar_share(extractor, corpus.texts, found, in_a_row=in_a_row)
        print(
            f"  familiar, {SENTENCES} sentences {'in a row' if in_a_row else 'at random'}: {share}"
        )
    judged = [[e for e in entities if corpus.judges(e.label)] for entities in found]
    own = judge(judged, corpus.gold)
    population = Answers(own.label, own.confidence, own.correct, own.example * 0 + 1, own.example)
    print(f"  ECE {points(own.scores().ece)}, floor {points(ece_floor(own.confidence))}")
    for count in (50, 100, 200):
        print(
            "  after {} answers: ECE {}, floor {}".format(
                count, *map(points, ece_after(population, count))
            )
        )
    print(f"  100 answers: {dict(conclusions(population, calibrated=False, go_on=False))}")
    for go_on in (False, True):
        counts = dict(conclusions(population, calibrated=True, go_on=go_on))
        print(
            f"  if well calibrated, {'as many as asked for' if go_on else '100 answers'}: {counts}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpora", nargs="+")
    arguments = parser.parse_args()
    loaded = Extractor.load(arguments.model)
    for corpus_name in arguments.corpora:
        study(loaded, corpus_name)
