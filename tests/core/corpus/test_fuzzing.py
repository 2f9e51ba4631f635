"""Damaged files give valid examples or an InputError. FUZZ_CASES sets how many of each."""

import copy
import json
import os
import random

import pytest

from surespan import InputError
from surespan.corpus.audit import audit

CASES = int(os.environ.get("FUZZ_CASES", 200))
REGION = {"start": 3, "end": 6, "text": "Ann", "labels": ["PER"]}
RESULT = {"type": "labels", "to_name": "text", "value": REGION}
RECORDS = {
    "ours": {"text": "😀 Ann", "entities": [{"start": 2, "end": 5, "label": "P"}], "document": 1},
    "stockmark": {
        "curid": "1",
        "text": "東京",
        "entities": [{"name": "東", "span": [0, 1], "type": "L"}],
    },
    "doccano": {"text": "😀 Ann", "label": [[2, 5, "PER"]], "meta": {"a": 1}},
    "prodigy": {"text": "Ann", "spans": [{"start": 0, "end": 3, "label": "P"}], "answer": "accept"},
    "label studio": {"data": {"text": "😀 Ann"}, "annotations": [{"result": [RESULT]}]},
    "minimal": {"text": "😀 Ann", "label": [REGION], "annotator": 1, "annotation_id": 1},
    "tokens": {"text": "Ann, hi", "tokens": ["Ann", ",", "hi"], "ner_tags": ["B-P", "O", "O"]},
}
FILES = {
    "conll": "-DOCSTART- -X- O\n\nAnn B-NP B-PER\nLee I-NP I-PER\n# O O\n\nRio B-NP I-LOC\n",
    "uner": "# newdoc id = a\n# text = Hi Ann\n1\tHi\tO\t-\n2\tAnn\tB-PER\t-\n\n1\tRio\tB-LOC\t-\n",
    "conllu": "1-2\tim"
    + "\t_" * 8
    + "\n1\tin"
    + "\t_" * 8
    + "\n2\tRio"
    + "\t_" * 7
    + "\tname=B-L\n",
    "csv": 'A title\ndoc,sentence,word,tag\na,1,Ann,B-PER\n,,",",O\n\nb,2,Rio,B-LOC\n',
    "array": json.dumps(list(RECORDS.values())[:4], indent=1),
}
PARTS = [
    *' \t\n\r#",;|=-{}[]:019O\\²東\x00\ufeff',
    "B-X",
    "I-",
    "\n\n",
    "-DOCSTART-",
    "# text = ",
    "word",
]
VALUES = [
    None,
    True,
    -1,
    0,
    2,
    10**30,
    1.5,
    float("nan"),
    "",
    " ",
    "O",
    "\ud800",
    [],
    {},
    [[]],
    [0],
    ["a"],
    [{}],
    {"a": []},
]


def damaged_text(text, rng):
    for _ in range(rng.randint(1, 5)):
        start = rng.randrange(len(text) + 1)
        stop = start + rng.choice([0, 0, 1, 1, 3, 20, 200])
        text = (
            text[:start] + rng.choice(["", rng.choice(PARTS), text[start:stop] * 2]) + text[stop:]
        )
    content = bytearray(text.encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    if content and rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


def damaged_records(record, rng):
    records = [copy.deepcopy(record) for _ in range(2)]
    for _ in range(rng.randint(1, 2)):
        holder, key = rng.choice(list(slots(records)))
        other = rng.choice(list(RECORDS.values()))
        if rng.random() < 0.2:
            del holder[key]
        elif isinstance(holder, dict) and rng.random() < 0.2:
            key = rng.choice(list(other))
            holder[key] = copy.deepcopy(other[key])
        else:
            holder[key] = copy.deepcopy(rng.choice(VALUES))
    return records


@pytest.mark.parametrize("name", [*FILES, *RECORDS])
def test_only_our_errors(load, name):
    rng, refused = random.Random(name), 0
    for _ in range(CASES):
        content = (
            damaged_text(FILES[name], rng) if name in FILES else damaged_records(RECORDS[name], rng)
        )
        try:
            corpus = load(content)
        except InputError:
            refused += 1
            continue
        for example in corpus.examples:
            assert all(0 <= s.start < s.end <= len(example.text) for s in example.entities), content
        json.dumps(audit(corpus).as_dict())
    assert 0 < refused < CASES
