"""Mask the people in a corpus with Presidio and with surespan, and score both in the same way.

    python benchmarks/presidio_peer.py corpus.jsonl MODEL [MODEL ...]

Presidio has its defaults, and needs spaCy's en_core_web_lg. It is asked for PERSON alone, and gets
the texts in batches. Each system is timed after a warm-up, over the whole corpus.
"""

import argparse
import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

from presidio_analyzer import AnalyzerEngine, BatchAnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine

from surespan import Extractor, Span
from surespan.corpus import read_corpus
from surespan.eval.masking import score_redactions
from surespan.formatting import points, table

Masker = Callable[[Sequence[str]], list[list[Span]]]


def with_presidio(analyzer: BatchAnalyzerEngine, texts: Sequence[str]) -> list[list[Span]]:
    found = analyzer.analyze_iterator(texts, "en", batch_size=64, entities=["PERSON"])
    return [[Span(result.start, result.end, "PER") for result in results] for results in found]


def with_surespan(extractor: Extractor, texts: Sequence[str]) -> list[list[Span]]:
    return [masked.redactions for masked in extractor.redact(texts, labels=["PER"])]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    corpus = read_corpus(arguments.data)
    engine = SpacyNlpEngine([{"lang_code": "en", "model_name": "en_core_web_lg"}])
    presidio = BatchAnalyzerEngine(AnalyzerEngine(nlp_engine=engine))
    systems: dict[str, Masker] = {"Presidio": partial(with_presidio, presidio)}
    systems |= {name: partial(with_surespan, Extractor.load(name)) for name in arguments.models}

    rows = []
    for name, mask in systems.items():
        mask(corpus.texts[:5])
        started = time.perf_counter()
        redactions = mask(corpus.texts)
        speed = sum(map(len, corpus.texts)) / (time.perf_counter() - started)
        scores = score_redactions(corpus, ["PER"], redactions)
        rows.append(
            [name, points(scores.masked_share), points(scores.over_masking), f"{speed:,.0f}"]
        )
    print(table([["", "masked", "other words", "characters/s"], *rows]))
