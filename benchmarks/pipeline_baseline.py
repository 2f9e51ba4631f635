"""Score the transformers pipeline with surespan's metrics, with aggregation strategy "first".

python benchmarks/pipeline_baseline.py dslim/bert-base-NER test.jsonl
"""

import argparse
import json
from dataclasses import asdict

from surespan.corpus import read_corpus
from surespan.eval.bench.contender import Setting
from surespan.eval.bench.peers import open_peer
from surespan.eval.metrics import judge

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data)
    extract = open_peer(Setting(library="transformers", model=arguments.model, device="cpu"))
    print(json.dumps(asdict(judge(extract(corpus.texts, 16), corpus.gold).scores())))
