"""Corrupt 5% of the entities in 1,000 training sentences, and see how many `audit` finds.

    python benchmarks/planted_mistakes.py CORPORA [--corpus conll] [--seed 0] [--model M]

A third of the faults are a wrong label, a third an edge that is off by a word, and a third an
entity that is left out. A fault is found if a row overlaps it, among twice as many rows as faults.
"""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from draws import NAMES, Source

from surespan import Example, Span
from surespan.corpus import write_corpus
from surespan.pipelines.audit import audit

KINDS = ("label", "edge", "missed")
_WORD = re.compile(r"\w+")


class Fault(NamedTuple):
    example: int
    kind: str
    true: Span


def other_edges(example: Example, span: Span) -> list[Span]:
    """List the spans that are a word longer or shorter, and overlap no other entity."""
    words = list(_WORD.finditer(example.text))
    starts = [word.start() for word in words]
    ends = [word.end() for word in words]
    earlier_starts = [start for start in starts if start < span.start]
    later_starts = [start for start in starts if start > span.start]
    earlier_ends = [end for end in ends if end < span.end]
    later_ends = [end for end in ends if end > span.end]
    options = [replace(span, start=start) for start in earlier_starts[-1:] + later_starts[:1]]
    options += [replace(span, end=end) for end in earlier_ends[-1:] + later_ends[:1]]
    others = [other for other in example.entities if other != span]
    free = []
    for new in options:
        if new.start < new.end and not any(map(new.overlaps, others)):
            free.append(new)
    return free


def corrupted(examples: list[Example], seed: int) -> tuple[list[Example], list[Fault]]:
    rng = random.Random(seed)
    examples = list(examples)
    spans = []
    for index, example in enumerate(examples):
        spans += [(index, span) for span in example.entities]
    labels = sorted({span.label for _, span in spans})
    wanted = round(0.05 * len(spans))
    rng.shuffle(spans)
    faults: list[Fault] = []
    for index, span in spans:
        kind = KINDS[len(faults) % len(KINDS)]
        new = []
        if kind == "label":
            new = [replace(span, label=rng.choice([x for x in labels if x != span.label]))]
        elif kind == "edge":
            options = other_edges(examples[index], span)
            if not options:
                continue
            new = [rng.choice(options)]
        others = [other for other in examples[index].entities if other != span]
        examples[index] = replace(examples[index], entities=tuple(sorted(others + new)))
        faults.append(Fault(index, kind, span))
        if len(faults) == wanted:
            break
    return examples, faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--corpus", choices=NAMES, default="conll")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model")
    options = parser.parse_args()
    sentences = Source(options.corpora, options.corpus).shuffled(options.seed)
    # One of each text, as an audit reports a repeated one once.
    distinct = list({example.text: example for example in sentences}.values())
    examples, faults = corrupted(distinct[:1_000], options.seed)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        write_corpus(examples, Path(folder, "corrupted.jsonl"))
        findings = audit(Path(folder, "corrupted.jsonl"), model=options.model)
    print(f"{len(faults)} faults, {len(findings)} rows, {time.monotonic() - started:.0f} s")
    planted = Counter(fault.kind for fault in faults)
    for times in (1, 2, 4):
        found: Counter[str] = Counter()
        for index, kind, true in faults:
            rows = [row for row in findings[: times * len(faults)] if row.line == index + 1]
            found[kind] += any(row.start < true.end and true.start < row.end for row in rows)
        kinds = ", ".join(f"{kind} {found[kind]} of {planted[kind]}" for kind in KINDS)
        print(f"first {times * len(faults)} rows: {found.total() / len(faults):.1%} ({kinds})")


if __name__ == "__main__":
    main()
