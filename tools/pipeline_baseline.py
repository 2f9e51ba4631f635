"""Score the transformers pipeline with surespan's metrics, with aggregation strategy "first".

python tools/pipeline_baseline.py dslim/bert-base-NER test.jsonl
"""

import argparse
import json
from dataclasses import asdict

import transformers

from surespan import Entity
from surespan.corpus import read_corpus
from surespan.eval.metrics import judge

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    corpus = read_corpus(arguments.data)
    examples = sorted(corpus.examples, key=lambda example: len(example.text))
    pipeline = transformers.pipeline(
        "token-classification", model=arguments.model, aggregation_strategy="first"
    )
    found = [
        [Entity(e["word"], e["entity_group"], e["start"], e["end"], e["score"]) for e in entities]
        for entities in pipeline([example.text for example in examples], batch_size=16)
    ]
    print(json.dumps(asdict(judge(found, [example.entities for example in examples]).scores())))
