"""What leaks and what is lost when `redact` has no options, beside Presidio with its defaults.

    python benchmarks/masking.py MODEL --cases masking_texts.jsonl --courts tab/dev.jsonl

A case has a `text`, and the strings to `hide` and to `keep`. The court cases are those of the Text
Anonymization Benchmark. --presidio needs spaCy's en_core_web_lg, and masks all that it finds.
"""

import argparse
import json
import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from surespan import Extractor
from surespan.formatting import markdown_table, points
from surespan.rules import Rules
from surespan.rules.file import RulesFile
from surespan.rules.rule_set import DETECTORS

# For each text, the start and end of each masked stretch.
Masker = Callable[[Sequence[str]], list[list[tuple[int, int]]]]
IDENTIFYING = ("PERSON", "CODE", "DATETIME")


def with_surespan(extractor: Extractor) -> Masker:
    def mask(texts: Sequence[str]) -> list[list[tuple[int, int]]]:
        results = extractor.redact(texts)
        return [[(span.start, span.end) for span in result.redactions] for result in results]

    return mask


def with_presidio() -> Masker:
    from presidio_analyzer import AnalyzerEngine

    analyzer = AnalyzerEngine()

    def mask(texts: Sequence[str]) -> list[list[tuple[int, int]]]:
        return [[(one.start, one.end) for one in analyzer.analyze(text, "en")] for text in texts]

    return mask


def blanked(text: str, stretches: list[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in stretches:
        characters[start:end] = "█" * (end - start)
    return "".join(characters)


def case_cells(mask: Masker, cases: list[dict[str, Any]], *, show: bool) -> list[str]:
    """Count the texts that leak, and those that lose something."""
    leaking = losing = 0
    for case, stretches in zip(cases, mask([case["text"] for case in cases]), strict=True):
        left = blanked(case["text"], stretches)
        leaked = [value for value in case["hide"] if value in left]
        lost = [value for value in case["keep"] if value not in left]
        leaking += bool(leaked)
        losing += bool(lost)
        if show and (leaked or lost):
            print(f"{left!r} leaks {leaked} and loses {lost}")
    return [f"{leaking} of {len(cases)}", f"{losing} of {len(cases)}"]


def court_cells(mask: Masker, documents: list[dict[str, Any]]) -> list[str]:
    """Give the share of the identifying mentions that is masked, and that of other letters."""
    texts = [document["text"] for document in documents]
    mask(texts[:2])
    started = time.perf_counter()
    found = mask(texts)
    speed = sum(map(len, texts)) / (time.perf_counter() - started)
    hidden: list[bool] = []
    unmarked: list[bool] = []
    harmless: list[bool] = []
    for document, stretches in zip(documents, found, strict=True):
        text = document["text"]
        is_masked = np.array([sign == "█" for sign in blanked(text, stretches)])
        is_letter = np.array([sign.isalpha() for sign in text])
        is_space = np.array([sign.isspace() for sign in text])
        is_marked = np.zeros(len(text), dtype=bool)
        must_go = np.zeros(len(text), dtype=bool)
        for mention in document["entities"]:
            place = slice(mention["start"], mention["end"])
            is_marked[place] = True
            if mention["identifier"] != "NO_MASK":
                must_go[place] = True
                if mention["label"] in IDENTIFYING:
                    hidden.append((is_masked | is_space)[place].all())
        unmarked += is_masked[is_letter & ~is_marked].tolist()
        harmless += is_masked[is_letter & ~must_go].tolist()
    shares = [points(float(np.mean(each))) for each in (hidden, unmarked, harmless)]
    return [*shares, f"{speed:,.0f}"]


def detectors_share(extractor: Extractor, texts: list[str]) -> float:
    """Return the time that the detectors add to `redact`, as a share of the rest."""
    rules = Rules(RulesFile()).with_detectors(DETECTORS)
    started = time.perf_counter()
    extractor.redact(texts)
    whole = time.perf_counter() - started
    started = time.perf_counter()
    for text in texts:
        rules.matches(text)
    detecting = time.perf_counter() - started
    return detecting / (whole - detecting)


def rows_of(path: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--cases", type=rows_of, required=True)
    parser.add_argument("--courts", type=rows_of, required=True)
    parser.add_argument("--presidio", action="store_true")
    parser.add_argument("--show", action="store_true", help="Print each case that goes wrong.")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    model = Extractor.load(options.model)
    systems = {options.model: with_surespan(model)}
    if options.presidio:
        systems["Presidio"] = with_presidio()
    table = [["", "leak", "lose", "mentions", "unmarked", "with NO_MASK", "characters/s"]]
    for name, masker in systems.items():
        cells = case_cells(masker, options.cases, show=options.show)
        table.append([name, *cells, *court_cells(masker, options.courts)])
    print(markdown_table(table))
    for name, rows in {"cases": options.cases, "court cases": options.courts}.items():
        share = detectors_share(model, [row["text"] for row in rows])
        print(f"On the {name}, the detectors add {share:.1%} to the time.")
