"""What `check`, `review` and `calibrate --verdicts` find, with gold labels as the answers.

python benchmarks/review_study.py MODEL CORPUS [CORPUS ...]
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surespan import Entity, Extractor
from surespan.calibration.adjustment import fit_adjustment
from surespan.confidence.drift import compare
from surespan.confidence.profile import profile_of
from surespan.corpus import read_corpus
from surespan.eval.metrics import calibration_errors, judge
from surespan.eval.sampling import ece_floor
from surespan.formatting import points
from surespan.review.answers import Answers
from surespan.review.assessment import assess

SENTENCES, CHECKS, FITS, REVIEWS = 300, 200, 20, 1_000
LONGEST_REVIEW = 2_000


def familiar_share(
    extractor: Extractor, texts: Sequence[str], found: Sequence[list[Entity]], *, in_a_row: bool
) -> float:
    rng, familiar = np.random.default_rng(0), 0
    for _ in range(CHECKS):
        chosen = rng.choice(len(texts), SENTENCES, replace=False)
        if in_a_row:
            chosen = rng.integers(len(texts) - SENTENCES + 1) + np.arange(SENTENCES)
        drawn_texts = [texts[i] for i in chosen]
        drawn_entities = [found[i] for i in chosen]
        profile = profile_of(extractor.encoder.tokenizer, drawn_texts, drawn_entities)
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


def conclusions(population: Answers, *, too_sure: float | None, go_on: bool) -> str:
    """Review 100 entities, and more if asked to `go_on`. Describe how the reviews end.

    With `too_sure`, the answers are made up: each entity is right with just the chance that it
    claims, less that much in the top band.
    """
    rng, counts, lengths = np.random.default_rng(0), Counter[str](), []
    for _ in range(REVIEWS):
        queue, count = population.take(rng.permutation(len(population))), 100
        if too_sure is not None:
            queue = population.take(rng.integers(len(population), size=LONGEST_REVIEW))
            chance = queue.confidence - too_sure * (queue.confidence >= 0.9)
            correct = rng.random(len(queue)) < chance
            queue = replace(queue, correct=correct, document=np.arange(len(queue)))
        while True:
            assessment = assess(queue.take(np.arange(min(count, len(queue)))))
            if not (go_on and assessment.more and count < len(queue)):
                break
            count += assessment.more
        counts[assessment.conclusion] += 1
        lengths.append(min(count, len(queue)))
    return f"{dict(counts)}, median {np.median(lengths):.0f} answers"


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
    outcomes = judge(judged, corpus.gold)
    draws = np.ones_like(outcomes.example)
    population = Answers(
        outcomes.label, outcomes.confidence, outcomes.correct, draws, outcomes.example
    )
    print(f"  ECE {points(outcomes.scores().ece)}, floor {points(ece_floor(outcomes.confidence))}")
    for count in (50, 100, 200):
        print(
            "  after {} answers: ECE {}, floor {}".format(
                count, *map(points, ece_after(population, count))
            )
        )
    cases = {
        "gold answers": None,
        "if well calibrated": 0,
        "if the top band were 15 too sure": 0.15,
    }
    for case, too_sure in cases.items():
        print(f"  {case}, 100 answers: {conclusions(population, too_sure=too_sure, go_on=False)}")
        print(f"    and going on: {conclusions(population, too_sure=too_sure, go_on=True)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("corpora", nargs="+")
    arguments = parser.parse_args()
    loaded = Extractor.load(arguments.model)
    for corpus_name in arguments.corpora:
        study(loaded, corpus_name)
