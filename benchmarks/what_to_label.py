"""Which sentences are worth labelling next, for the same number of words.

    python benchmarks/what_to_label.py CORPORA WORK

A model that learnt from 100 sentences reads 3,000 others. Each way of choosing among them gets as
many words as 100 random sentences have. A new model learns from both rounds, and is scored on dev
text. Models are kept in the folder WORK, and are not trained twice.
"""

import argparse
import statistics
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from draws import ENCODER, Source, trained

from surespan import Entity, Example, Extractor
from surespan.bulk.doubt import by_worth
from surespan.eval.evaluate import outcomes_of
from surespan.formatting import points, table

Found = list[list[Entity]]


def at_random(pool: list[Example], _: Found) -> Iterable[int]:
    return range(len(pool))


def least_confident(_: list[Example], found: Found) -> Iterable[int]:
    lowest = [min((entity.confidence for entity in text), default=1) for text in found]
    return sorted(range(len(found)), key=lowest.__getitem__)


def doubt_with_diversity(pool: list[Example], found: Found) -> Iterable[int]:
    """Choose as `predict --review` does."""
    return by_worth([(one.text, entities) for one, entities in zip(pool, found, strict=True)])


@cache
def entities_in(texts: tuple[str, ...], run: Path) -> Found:
    return Extractor.load(run).extract(texts)


def word_count(example: Example) -> int:
    return len(example.text.split())


def within(budget: int, pool: list[Example], order: Iterable[int]) -> list[Example]:
    chosen = []
    for index in order:
        budget -= word_count(pool[index])
        if budget < 0:
            break
        chosen.append(pool[index])
    return chosen


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--corpus", action="append", help="By default conll and multiconer.")
    options = parser.parse_args()
    rows = [["", "sentences", "entities", "F1 by seed", "mean"]]
    for name in options.corpus or ["conll", "multiconer"]:
        source = Source(options.corpora, name)
        for choose in (at_random, least_confident, doubt_with_diversity):
            figures = []
            for seed in range(3):
                examples = source.shuffled(seed)
                pool = list({one.text: one for one in examples[1_100:4_100]}.values())
                out = options.work / f"{Path(ENCODER).name}-{name}-{seed}"
                first = trained(examples[:100], out, seed=seed)
                order = choose(pool, entities_in(tuple(one.text for one in pool), first))
                chosen = within(sum(map(word_count, pool[:100])), pool, order)
                out = options.work / f"{choose.__name__}-{name}-{seed}"
                second = Extractor.load(trained(examples[:100] + chosen, out, seed=seed))
                dev = source.tuning(seed)
                f1 = outcomes_of(second, second.score(dev.texts), dev).scores().f1
                figures.append((len(chosen), sum(len(one.entities) for one in chosen), f1))
            sentences, entities, f1s = zip(*figures, strict=True)
            means = [f"{statistics.fmean(counts):.0f}" for counts in (sentences, entities)]
            scores = [" ".join(map(points, f1s)), points(statistics.fmean(f1s))]
            rows.append([f"{name}, {choose.__name__}", *means, *scores])
    print(table(rows))


if __name__ == "__main__":
    main()
