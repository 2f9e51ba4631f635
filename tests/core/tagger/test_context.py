"""Stored models depend on these results: a change needs a new version of the rule."""

import re

import numpy as np
import pytest

from surespan.heads.context import MentionContext
from surespan.heads.tagger import Tagger
from surespan.text.batch import WordBatch
from tests.support import tiny
from tests.support.texts import candidates, sentence_at


def logits_of(*marked):
    """A word is written as Jordan/B-LOC=8/B-PER=1, with the logits of tags. O has 2 or else 9."""
    sentences, logits, texts = [], [], []
    for line in marked:
        words = [word.split("/") for word in line.split()]
        texts.append(" ".join(word[0] for word in words))
        sentences.append(sentence_at(texts[-1], [m.span() for m in re.finditer(r"\S+", texts[-1])]))
        given = [dict(tag.split("=") for tag in tags) for _, *tags in words]
        rows = [[{"O": 2 if own else 9, **own}.get(tag, 0) for tag in tiny.TAGS] for own in given]
        logits.append(np.array(rows, dtype=np.float32))
    return texts, sentences, logits


def adjust(sentences, logits):
    batch, joined = WordBatch([("", sentences)]), np.concatenate(logits)
    adjusted = MentionContext(tiny.TAGS).adjust(batch, joined)
    assert (joined == np.concatenate(logits)).all()
    return np.split(adjusted, batch.firsts[1:])


def last_entities(*marked):
    texts, sentences, logits = logits_of(*marked)
    found = candidates(
        Tagger(tiny.TAGS, "iob2"), texts[-1], sentences[-1], adjust(sentences, logits)[-1]
    )
    return [(candidate.text, candidate.span.label) for candidate in found]


PERSON = "Charlotte/B-PER=9 Jordan/I-PER=9 came"


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        (["Jordan/B-LOC=9 left"], [("Jordan", "LOC")]),
        ([PERSON, "Jordan/B-LOC=9 left"], [("Jordan", "PER")]),
        ([PERSON, "life in Jordan/B-LOC=9"], [("Jordan", "LOC")]),
        ([PERSON, "the Jordan/B-LOC=9 Valley/I-LOC=9"], [("Jordan Valley", "LOC")]),
        (["Bank/B-ORG=9 of/I-ORG=9 England/I-ORG=9", "England/B-LOC=4"], [("England", "LOC")]),
        (["Ajax/B-ORG=9 won", "AJAX/B-LOC=5/B-ORG=4 won"], [("AJAX", "ORG")]),
        (["Ajax/B-ORG=9 won", "Ajax/B-LOC=9 is a town"], [("Ajax", "LOC")]),
        (["Ajax/B-ORG=9 won", "Ajax/O=5/B-ORG=4 won"], [("Ajax", "ORG")]),
        (["Bill/B-PER=9 won", "the bill/O=5/B-PER=4"], []),
    ],
)
def test_mentions_inform_each_other(marked, expected):
    assert last_entities(*marked) == expected


def test_a_worked_example_and_the_logits_that_were_given_stay():
    _, sentences, logits = logits_of("Ajax/B-ORG=60", "Ajax/B-LOC=60 won", "Rio/B-LOC=9")
    before = [own.copy() for own in logits]
    adjusted = adjust(sentences, logits)
    # One other mention, which is sure of ORG.
    fall = 2 / 1.5 * np.log(0.02 / 1.02)
    expected = [0 if tag.endswith("ORG") else fall for tag in tiny.TAGS]
    assert adjusted[1] - before[1] == pytest.approx(np.array([expected, [0] * 9]), abs=1e-4)
    assert (adjusted[2] == before[2]).all()
    assert all((now == was).all() for now, was in zip(logits, before, strict=True))
