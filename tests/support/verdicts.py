"""Verdict files, and answers from a model of known calibration."""

import shlex

import numpy as np
from scipy import special

from surespan.review.answers import Answers
from tests.support import read_jsonl, write_jsonl


def answer_all(path, decide):
    """Set each verdict of a file to `decide(number)`."""
    records = read_jsonl(path)
    for number, entity in enumerate(e for record in records for e in record["entities"]):
        entity["correct"] = decide(number)
    return write_jsonl(path, records)


def asked(path):
    return [
        (record["text"], entity["start"], entity["end"], entity["label"], entity["correct"])
        for record in read_jsonl(path)
        for entity in record["entities"]
    ]


def suggested(said):
    """Return the arguments of the command that ends what was printed."""
    program, *arguments = shlex.split(said.splitlines()[-1])
    assert program == "surespan"
    return arguments


def simulated(rng, count, *, shift=0.0, slope=1.0, each=1):
    """Answers whose true log odds are `slope` times those claimed, plus `shift`.

    The `each` entities of a text are all right or all wrong.
    """
    odds = rng.normal(2, 1.5, count // each)
    correct = rng.random(len(odds)) < special.expit(slope * odds + shift)
    labels = rng.choice(["PER", "ORG", "LOC"], len(odds))
    texts = Answers(
        labels, special.expit(odds), correct, np.ones(len(odds), int), np.arange(len(odds))
    )
    return texts.take(np.repeat(np.arange(len(odds)), each))
