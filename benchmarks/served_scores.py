"""Score a running server on a corpus, through POST /extract as a client would.

python benchmarks/served_scores.py http://127.0.0.1:3000 test.jsonl
"""

import argparse
import json
from urllib.request import urlopen

from surespan import Entity
from surespan.corpus import read_corpus
from surespan.eval.metrics import judge
from surespan.eval.sampling import bootstrap_intervals, ece_floor
from surespan.formatting import points

TEXTS_IN_A_REQUEST = 64


def served_entities(url: str, texts: list[str]) -> list[list[Entity]]:
    found = []
    for first in range(0, len(texts), TEXTS_IN_A_REQUEST):
        body = json.dumps({"texts": texts[first : first + TEXTS_IN_A_REQUEST]}).encode()
        with urlopen(f"{url}/extract", body) as reply:
            results = json.load(reply)["results"]
        found += [[Entity(**entity) for entity in result["entities"]] for result in results]
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("data")
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data)
    outcomes = judge(served_entities(arguments.url, corpus.texts), corpus.gold)
    intervals = bootstrap_intervals(outcomes, corpus.document_numbers())
    for metric in ("f1", "ece", "brier"):
        interval = " to ".join(map(points, intervals[metric] or ()))
        print(f"{metric} {points(getattr(outcomes.scores(), metric))} ({interval})")
    print(f"ECE floor {points(ece_floor(outcomes.confidence))}")
