"""Put `default` beside the transformers pipeline and spaCy, in F1, ECE and speed.

    micromamba create -p ./spacy -c conda-forge spacy-model-en_core_web_{sm,trf} \\
        pytorch-cpu click 'srsly<2.5.2'
    python benchmarks/field.py ./spacy/bin/python CORPUS... [--sample 600]

All are scored on PER, ORG and LOC, since spaCy has no MISC. Its labels are renamed, and its spans
lose a leading "the" and a possessive, which its corpus counts as part of a name and ours do not.
"""

import argparse
import json
import re
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial

from surespan import Extractor
from surespan.artifacts.locate import locate, weights_of
from surespan.corpus import Corpus, read_corpus
from surespan.eval.bench.contender import Setting
from surespan.eval.bench.in_process import even_sample
from surespan.eval.bench.peers import open_peer
from surespan.eval.metrics import judge
from surespan.formatting import markdown_table, points
from surespan.spans import Entity

LABELS = {"PERSON": "PER", "ORG": "ORG", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC"}
NAME = re.compile(r"(?s)(?:[Tt]he )?(.+?)(?: ?['’]s?)?")
WARM_UP = 16
BATCH_SIZE = 16
# Runs in the other environment, with only what finds entities.
SPACY = f"""
import json, sys, time, spacy
nlp = spacy.load(sys.argv[1], exclude=["tagger", "parser", "attribute_ruler", "lemmatizer"])
texts = json.load(sys.stdin)
list(nlp.pipe(texts[:{WARM_UP}]))
started = time.perf_counter()
found = [[(e.start_char, e.end_char, e.label_) for e in doc.ents] for doc in nlp.pipe(texts)]
print(json.dumps([found, time.perf_counter() - started]))
"""

# Each text's entities, and the seconds that all took.
Found = tuple[Sequence[Sequence[Entity]], float]


def timed(extract: Callable[[list[str]], Sequence[Sequence[Entity]]], texts: list[str]) -> Found:
    extract(texts[:WARM_UP])
    started = time.perf_counter()
    return extract(texts), time.perf_counter() - started


def by_spacy(python: str, model: str, texts: list[str]) -> Found:
    printed = subprocess.check_output(
        [python, "-I", "-c", SPACY, model], input=json.dumps(texts).encode()
    )
    found, seconds = json.loads(printed)
    by_text = []
    for text, spans in zip(texts, found, strict=True):
        entities = []
        for start, end, label in spans:
            if label in LABELS and (name := NAME.fullmatch(text, start, end)):
                entities.append(Entity(name[1], LABELS[label], *name.span(1), 1.0))
        by_text.append(entities)
    return by_text, seconds


def cells(corpus: Corpus, found: Found, *, has_confidence: bool) -> list[str]:
    by_text, seconds = found
    judged = set(LABELS.values())
    entities = [[entity for entity in each if entity.label in judged] for each in by_text]
    gold = [[span for span in each if span.label in judged] for each in corpus.gold]
    scores = judge(entities, gold).scores()
    ece = points(scores.ece) if has_confidence else "-"
    return [points(scores.f1), ece, f"{len(entities) / seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spacy_python")
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--sample", type=int, default=600)
    options = parser.parse_args()
    checkpoint = str(weights_of(locate("bert-base-ner")).folder)
    pipeline = open_peer(Setting(library="transformers", model=checkpoint, device="cpu"))
    systems = {
        "default": partial(timed, Extractor.load("default", "cpu").extract),
        "transformers": partial(timed, lambda texts: pipeline(texts, BATCH_SIZE, None)),
    }
    for model in ("en_core_web_trf", "en_core_web_sm"):
        systems[model] = partial(by_spacy, options.spacy_python, model)
    for name in options.corpora:
        corpus = even_sample(read_corpus(name), options.sample)
        rows = [[name, "F1", "ECE", "sentences/s"]]
        for system, run in systems.items():
            has_confidence = not system.startswith("en_core")
            rows.append([system, *cells(corpus, run(corpus.texts), has_confidence=has_confidence)])
        print(markdown_table(rows), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
