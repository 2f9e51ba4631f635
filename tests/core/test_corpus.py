import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Example, InputError, Span
from surespan.corpus import read_corpus
from tests.support import DEV, TRAIN

CONLL = "-DOCSTART- X O\n\nAnn N B-PER\nLee N I-PER\n# S O\n\n-DOCSTART- X O\n\nRio N B-big-city\n"
EXAMPLES = [
    Example("Ann Lee #", (Span(0, 7, "PER"),), "1"),
    Example("Rio", (Span(0, 3, "big-city"),), "2"),
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "data"

    def read_content(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path).examples

    return read_content


@pytest.mark.parametrize(
    "content",
    [
        CONLL,
        "\ufeff" + CONLL.replace("\n", "\r\n"),
        CONLL.replace(" ", "\t").replace("\n\n", "\n\t\n\n"),
        CONLL.replace("B-", "I-").rstrip(),
        CONLL.replace("I-PER", "L-PER").replace("B-big", "U-big"),
        CONLL.replace("Ann", "# id 17\tdomain=x\nAnn"),
    ],
)
def test_conll_in_its_usual_forms(read, content):
    assert read(content) == EXAMPLES


def test_json_lines(read):
    entity = {"start": 2, "end": 5, "label": "LOC", "text": "Rio", "confidence": 1}
    record = {"text": "😀 Rio\u2028", "entities": [entity, entity], "document": 7, "id": 1}
    content = "\ufeff\n" + json.dumps(record, ensure_ascii=False) + "\r\n\n"
    assert read(content) == [Example("😀 Rio\u2028", (Span(2, 5, "LOC"),), "7")]


def with_entity(**entity):
    return json.dumps({"text": "Rio", "entities": [{"start": 0, "end": 3, "label": "L", **entity}]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a O\nAnn B_PER", "line 2: tag 'B_PER' is not IOB; did you mean 'B-PER'"),
        ("a O\nb 0", "did you mean 'O'"),
        ("a O\nAnn", "line 2: 'Ann' has no tag"),
        ("a O\nNew York B-LOC", "line 2: 3 columns"),
        ("Some plain text here", "'here', is not a tag"),
        (b"a O\ncaf\xe9 O", "line 2: byte 0xe9 is not UTF-8"),
        ("\n\n", "has no examples"),
        ('{"text": "a", "entities": []}\n{"text": ', "line 2: not valid JSON"),
        ('[{"body": "a", "entities": []}]', 'expected an object with a string "text"'),
        ('{"text": "a"}', 'has no "entities"'),
        ('{"text": ' + "[" * 100_000, "not valid JSON"),
        (with_entity(end=4), "span 0..4 is empty or lies outside a text of 3"),
        (with_entity(start=-1), "span -1..3"),
        (with_entity(start="0"), "'entities.0.start': Input should be a valid integer"),
        (with_entity(text="Rome"), "covers 'Rio', but its \"text\" is 'Rome'"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_errors_give_the_line_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


_PARTS = ["a", " ", "\t", "\n", "\r", "O", "B-X", "I-X", "-DOCSTART-", "{", "}", '"', with_entity()]


@given(st.lists(st.sampled_from(_PARTS)).map("".join) | st.binary())
def test_any_content_gives_valid_examples_or_our_error(read, content):
    try:
        examples = read(content)
    except InputError:
        return
    assert all(0 <= s.start < s.end <= len(e.text) for e in examples for s in e.entities)


def test_the_samples_are_distinct_and_cover_the_four_labels():
    train, dev = read_corpus(TRAIN), read_corpus(DEV)
    assert len({*train.texts, *dev.texts}) == 400
    assert set(train.labels) == set(dev.labels) == {"PER", "ORG", "LOC", "MISC"}


@pytest.mark.parametrize(
    ("name", "examples", "entities"),
    [
        ("conll2003/train.txt", 14_041, 23_499),
        ("conll2003/test.txt", 3_453, 5_648),
        ("wnut17/wnut17train.conll", 3_394, 1_975),
        ("wnut17/emerging.dev.conll", 1_009, 836),
        ("multiconer/en_train.conll", 15_300, 23_553),
    ],
)
def test_published_counts(corpora, name, examples, entities):
    corpus = read_corpus(corpora / name)
    assert (len(corpus.examples), corpus.labels.total()) == (examples, entities)


def test_iob1_and_iob2_copies_of_conll_dev_are_the_same(corpora):
    folder = corpora / "conll2003"
    assert read_corpus(folder / "eng.testa").sha256() == read_corpus(folder / "valid.txt").sha256()


def test_newdoc_comments_open_documents(tmp_path):
    path = tmp_path / "corpus"
    path.write_text("# newdoc id = a\nA O\n\n# id = 2\nB O\n\n# newdoc\nC O\n")
    assert read_corpus(path).document_numbers().tolist() == [0, 0, 1]
