"""How often does a threshold from --target-precision really reach its target?

    python benchmarks/threshold_coverage.py MODEL corpus.jsonl --documents 100 --targets 0.97 0.98

The corpus stands for the population. Each trial draws whole documents from it with replacement,
calibrates on them, finds the threshold, and measures its precision on the whole corpus.
"""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surespan import Extractor, GateError
from surespan.calibration.methods import fit_method
from surespan.calibration.sample import Sample, make_sample
from surespan.calibration.temperature import solve_temperature
from surespan.calibration.thresholds import Goal, choose_thresholds
from surespan.confidence import Calibration
from surespan.corpus import read_corpus


@dataclass
class Tally:
    reached: int = 0
    missed: int = 0
    declined: int = 0


def draw(population: Sample, documents: int, rng: np.random.Generator) -> Sample:
    """A document that is drawn twice counts as two."""
    chosen = rng.choice(np.unique(population.word_document), documents)
    spans = [np.flatnonzero(population.document == document) for document in chosen]
    words = [np.flatnonzero(population.word_document == document) for document in chosen]
    every_span, every_word = np.concatenate(spans), np.concatenate(words)
    return Sample(
        candidates=[population.candidates[index] for index in every_span],
        correct=population.correct[every_span],
        document=np.repeat(np.arange(documents), [len(part) for part in spans]),
        word_logits=population.word_logits[every_word],
        word_tags=population.word_tags[every_word],
        word_document=np.repeat(np.arange(documents), [len(part) for part in words]),
        weight=population.weight[every_span],
        is_copy=population.is_copy[every_span],
    )


def coverage(
    population: Sample, *, documents: int, targets: Sequence[float], trials: int = 200
) -> dict[float, Tally]:
    rng = np.random.default_rng(0)
    labels = sorted(set(population.labels.tolist()))
    tallies = {target: Tally() for target in targets}
    for _ in range(trials):
        sample = draw(population, documents, rng)
        # The direct solver finds the temperature that Optuna would, in far less time.
        fitted = fit_method(sample, "auto", fallback=Calibration(), search=solve_temperature)
        confidence = fitted.calibration.confidence(population.candidates)
        for target, tally in tallies.items():
            try:
                threshold = choose_thresholds(Goal(target), sample, fitted.held_out, labels)
            except GateError:
                tally.declined += 1
                continue
            reached = (
                population.correct[confidence >= threshold.by_label[labels[0]]].mean() >= target
            )
            tally.reached += int(reached)
            tally.missed += int(not reached)
    return tallies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--labels", nargs="+")
    parser.add_argument("--documents", type=int, nargs="+", required=True)
    parser.add_argument("--targets", type=float, nargs="+", required=True)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    extractor = Extractor.load(arguments.model)
    corpus = read_corpus(arguments.data, labels=arguments.labels)
    whole = make_sample(extractor, extractor.score(corpus.texts), corpus, corpus.document_numbers())
    print(f"Precision with no threshold: {whole.correct.mean():.4f}")
    for size in arguments.documents:
        for target, tally in coverage(whole, documents=size, targets=arguments.targets).items():
            print(f"{size} documents, target {target}: {tally}")
