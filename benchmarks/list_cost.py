"""What does a long list of names cost?

    python benchmarks/list_cost.py MODEL corpus.jsonl

The list pairs first and last words of the corpus's people, so that its prefixes often match.
The rules' own time is given beside that of `extract`, whose noise would hide it.
"""

import argparse
import itertools
import random
import tempfile
import time
from pathlib import Path

from surespan import Extractor
from surespan.corpus import read_corpus
from surespan.rules import Rules

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--names", type=int, default=100_000)
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data)
    people = [
        example.text[span.start : span.end].split()
        for example in corpus.examples
        for span in example.entities
        if span.label == "PER"
    ]
    parts = [sorted({words[place] for words in people}) for place in (0, -1)]
    names = random.Random(0).sample(list(map(" ".join, itertools.product(*parts))), arguments.names)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "names.txt").write_text("\n".join(names), encoding="utf-8")
        path = Path(folder, "rules.yaml")
        path.write_text("lists: [{label: PER, file: names.txt, ignore_case: true}]")
        started = time.perf_counter()
        rules = Rules.read(path)
        print(f"{len(names):,} names load in {time.perf_counter() - started:.2f} s")

    extractor = Extractor.load(arguments.model)
    started = time.perf_counter()
    found = extractor.extract(corpus.texts)
    plain = time.perf_counter() - started
    started = time.perf_counter()
    joined = list(map(rules.apply, corpus.texts, found))
    added = time.perf_counter() - started
    matches = sum(entity.source == "rule" for entities in joined for entity in entities)
    print(
        f"extract takes {plain:.1f} s; {matches} matches add {added:.3f} s, or {added / plain:.2%}"
    )
