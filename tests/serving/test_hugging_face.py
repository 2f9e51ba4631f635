"""`/hf`, through Hugging Face's own client."""

import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from surespan.corpus import read_corpus
from tests.support import DEV

TEXTS = read_corpus(DEV).texts
TEXT = " 😀 ".join(TEXTS)


@pytest.fixture
def classify(locked):
    return InferenceClient(str(locked.base_url.join("/hf")), token=locked.key).token_classification


@pytest.mark.parametrize("strategy", [None, "simple", "first", "average", "max"])
def test_it_gives_the_extractors_entities(classify, on_onnx, strategy):
    found = classify(TEXT, aggregation_strategy=strategy)
    [expected] = on_onnx.extract([TEXT])
    assert len(expected) > 50
    assert [(e.word, e.entity_group, e.start, e.end, e.score) for e in found] == [
        (e.text, e.label, e.start, e.end, pytest.approx(e.confidence, abs=1e-4)) for e in expected
    ]


def test_labels_can_be_ignored(classify):
    found = classify(TEXT, ignore_labels=["O", "PER", "MISC"])
    assert {entity.entity_group for entity in found} == {"LOC", "ORG"}
    assert classify("") == []


@pytest.mark.parametrize(
    "parameter",
    [
        {"aggregation_strategy": "none"},
        {"aggregation_strategy": "mean"},
        {"stride": 16},
        {"ignore_labels": ["B-PER"]},
        {"ignore_labels": []},
    ],
    ids=str,
)
def test_what_cannot_be_honoured_is_refused_by_name(classify, parameter):
    with pytest.raises(HfHubHTTPError, match=f"parameters.{next(iter(parameter))}") as refused:
        classify("Rio", **parameter)
    assert refused.value.response.status_code == 400


def test_a_text_that_is_too_long_fails_the_request(classify):
    with pytest.raises(HfHubHTTPError, match="100001 characters") as refused:
        classify("a" * 100_001)
    assert refused.value.response.status_code == 413


def test_a_list_of_inputs_gives_a_list_for_each(client):
    def send(inputs):
        request = {"inputs": inputs, "options": {"wait_for_model": True}}
        return client.post("/hf", json=request).json()

    words = [[entity["word"] for entity in found] for found in send(TEXTS[:3])]
    assert words == [[entity["word"] for entity in send(text)] for text in TEXTS[:3]]
    assert all(words)
