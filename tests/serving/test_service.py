import asyncio
import json
import logging

import bentoml
import pytest
from bentoml.exceptions import BentoMLException

from surespan import Entity
from surespan.corpus import read_corpus
from surespan.serving.errors import ApiError
from surespan.serving.http.replies import in_units
from tests.support import DEV
from tests.support.server import assert_answers_as, in_this_process, metric_samples, total

TEXTS = read_corpus(DEV).texts


def entities(client, text, **options):
    return client.post("/extract", json={"texts": [text], **options}).json()["results"][0][
        "entities"
    ]


def test_it_answers_as_pytorch_does(client, on_pytorch):
    assert_answers_as(client, on_pytorch, [*TEXTS, "", "\x00😀", " ".join(TEXTS).replace(".", "")])


def test_model_describes_what_really_runs(client, on_onnx):
    reply = client.get("/model").json()
    assert (reply["model"], reply["labels"]) == (on_onnx.model_id, ["LOC", "MISC", "ORG", "PER"])
    assert (reply["provider"], reply["precision"]) == (on_onnx.backend.provider, "fp32")
    assert reply["calibration"]["temperature"] == on_onnx.manifest.calibration.temperature
    assert (reply["head"], reply["scheme"]) == ("tagger", on_onnx.manifest.scheme)
    assert (reply["descriptions"], reply["segmenter"]) == ({}, None)
    assert reply["parity"]["fp32"]["passed"]
    assert reply["lowest_confidence"] == {}
    assert reply["limits"]["max_texts"] == 120


def test_model_has_every_rule_by_which_a_text_is_read(client, on_onnx):
    rules = {name: value for name, value in on_onnx.manifest if name.endswith("_rule")}
    assert {"case_rule", "context_rule"} < rules.keys()
    assert rules.items() <= client.get("/model").json().items()


def test_threshold_and_labels(client):
    text = " ".join(TEXTS)
    expected = [e for e in entities(client, text) if e["confidence"] >= 0.5 and e["label"] == "LOC"]
    assert entities(client, text, threshold=0.5, labels=["LOC"]) == expected != []


@pytest.mark.parametrize(
    ("unit", "codec", "width"), [("utf8", "utf-8", 1), ("utf16", "utf-16-le", 2)]
)
def test_offsets_in_other_units(client, unit, codec, width):
    text = " 😀é ".join(TEXTS)
    found = entities(client, text, offsets=unit)
    assert len(found) > 50
    for entity in found:
        covered = text.encode(codec)[entity["start"] * width : entity["end"] * width]
        assert covered.decode(codec) == entity["text"]


def test_a_text_that_is_too_long_fails_alone(client):
    results = client.post("/extract", json={"texts": ["a" * 100_001, ""]}).json()["results"]
    assert results[0]["error"]["code"] == "too_large"
    assert results[1] == {"entities": []}


@pytest.mark.parametrize("unit", ["codepoint", "utf16", "utf8"])
def test_half_an_emoji_is_a_character_like_any_other(client, on_onnx, unit):
    texts = ["\ud83d " + TEXTS[0], TEXTS[1], TEXTS[2][:3] + "\udc00" + TEXTS[2][3:]]
    reply = client.post("/extract", content=json.dumps({"texts": texts, "offsets": unit}))
    found = [result["entities"] for result in json.loads(reply.content.decode("utf-8"))["results"]]
    expected = on_onnx.extract(texts)
    assert [[e["text"] for e in es] for es in found] == [[e.text for e in es] for es in expected]
    assert found[0][0]["start"] == expected[0][0].start + (2 if unit == "utf8" else 0)


def test_half_an_emoji_comes_back_as_it_was_sent(client, on_onnx):
    text = " ".join(text[:3] + "\udc00" + text[3:] for text in TEXTS) + " \ud83d"
    words = [entity.text for entity in on_onnx.extract([text])[0]]
    assert any("\udc00" in word for word in words)
    found = client.post("/hf", content=json.dumps({"inputs": text})).json()
    assert [entity["word"] for entity in found] == words
    [masked] = client.post("/redact", content=json.dumps({"texts": [text]})).json()["results"]
    assert masked["text"] == on_onnx.redact([text])[0].text
    assert "Warning" not in client.read_log()


def test_nested_and_crossing_entities_keep_their_offsets():
    text = "😀 Bank of 日本 Ltd"
    found = [Entity(text[a:b], "X", a, b, 0.5) for a, b in [(10, 12), (2, 12), (2, 6), (7, 16)]]
    spans = {
        unit: [(e.start, e.end) for e in in_units(text, found, unit)] for unit in ("utf16", "utf8")
    }
    assert spans["utf16"] == [(11, 13), (3, 13), (3, 7), (8, 17)]
    assert spans["utf8"] == [(13, 19), (5, 19), (5, 9), (10, 23)]


def test_bentomls_own_routes(client):
    for route in ("/", "/livez", "/metrics", "/static_content/swagger-ui-bundle.js"):
        assert client.get(route).status_code == 200
        assert client.head(route).status_code == 200


def test_bentomls_client_gets_all_that_any_other_does(client):
    request = {"texts": [TEXTS[0], "a" * 100_001], "labels": None, "threshold": 0.1}
    with bentoml.SyncHTTPClient(str(client.base_url)) as theirs:
        reply = theirs.extract(**request)
        assert reply == client.post("/extract", json=request).json()
        assert [list(result) for result in reply["results"]] == [["entities"], ["error"]]
        assert len(theirs.hf(inputs=TEXTS[0])) == len(entities(client, TEXTS[0])) > 0
        with pytest.raises(BentoMLException, match="strde"):
            theirs.hf(inputs="", parameters={"strde": 1})
        with pytest.raises(BentoMLException, match="'texts': Input should be a valid list"):
            theirs.extract(texts="not a list of letters")


def test_bentomls_schema_has_the_types_of_the_methods_arguments(client):
    routes = {
        route["name"]: route["input"] for route in client.get("/schema.json").json()["routes"]
    }
    assert (list(routes), routes["extract"]["required"]) == (["extract", "hf", "redact"], ["texts"])
    [texts] = routes["extract"]["properties"]["texts"]["oneOf"]
    assert (texts["type"], texts["items"]) == ("array", {"type": "string"})


def test_a_fault_in_a_methods_body_has_our_shape_and_its_message_is_not_logged(
    service, monkeypatch, caplog
):
    module = service()
    monkeypatch.setattr(module.replies, "extract_reply", lambda _, texts, *__, **___: {}[texts[0]])
    monkeypatch.setattr(logging.getLogger("bentoml"), "handlers", [caplog.handler])

    async def ask():
        async with in_this_process(module.Surespan) as client:
            return await client.post("/extract", json={"texts": ["a secret"]})

    reply = asyncio.run(ask())
    assert (reply.status_code, reply.json()["error"]["code"]) == (500, "inference_failed")
    assert "KeyError, whose message is withheld" in caplog.text
    assert ", in extract\n" in caplog.text
    assert "secret" not in caplog.text + reply.text


def test_a_caller_in_the_same_process_gets_objects_and_exceptions(service, on_onnx):
    instance = service().Surespan()
    try:
        reply = asyncio.run(instance.extract(TEXTS[:1]))
        found = [entity.text for entity in reply.results[0].entities]
        assert found == [entity.text for entity in on_onnx.extract(TEXTS[:1])[0]] != []
        with pytest.raises(ApiError, match="no label 'CITY'"):
            asyncio.run(instance.hf("Rio", parameters={"ignore_labels": ["CITY"]}))
        with pytest.raises(ValueError, match="valid list") as refused:
            asyncio.run(instance.extract("a secret"))
        assert "secret" not in str(refused.value)
    finally:
        instance.close()


def test_metrics_show_stages_batches_and_every_entity_found(client, on_onnx):
    before = metric_samples(client)
    client.post("/extract", json={"texts": [*TEXTS, "a" * 100_001], "threshold": 1, "labels": []})
    after = metric_samples(client)

    def rise(name, **labels):
        return total(after, name, **labels) - total(before, name, **labels)

    found = [entity for each in on_onnx.extract(TEXTS) for entity in each]
    for label in on_onnx.labels:
        confidences = [entity.confidence for entity in found if entity.label == label]
        assert rise("surespan_entities_total", label=label) == len(confidences) > 0
        assert rise("surespan_confidence_sum", label=label) == pytest.approx(sum(confidences), 1e-4)
        unsure = sum(confidence <= 0.5 for confidence in confidences)
        assert rise("surespan_confidence_bucket", label=label, le="0.5") == unsure
    for stage in ("encode", "queue", "inference", "decode"):
        assert rise("surespan_stage_seconds_count", stage=stage) == 1
    pieces = sum(map(len, on_onnx.encode(TEXTS).rows))
    budget = client.get("/model").json()["piece_budget"]
    assert rise("surespan_batch_fill_sum") == pytest.approx(pieces / budget)
    assert rise("surespan_texts_total") == len(TEXTS)
    assert rise("surespan_failed_texts_total", code="too_large") == 1
    assert total(after, "surespan_model_info", model=on_onnx.model_id) == 1


def test_the_drift_metric_follows_recent_traffic(client):
    def distance_after(texts, requests):
        for _ in range(requests):
            client.post("/extract", json={"texts": texts}).raise_for_status()
        return total(metric_samples(client), "surespan_drift_distance")

    usual = read_corpus(DEV).texts
    assert distance_after(["omg did u see my cat?! @bob " * 40] * 100, 1) > 1
    assert distance_after([" ".join(usual)] * 10, 10) < 1


@pytest.mark.parametrize("trace", [None, "4bf92f3577b34da6a3ce929d0e0e4736"])
def test_a_reply_names_its_line_in_the_log(client, trace):
    headers = {"traceparent": f"00-{trace}-00f067aa0ba902b7-01"} if trace else {}
    client.post("/extract", content=b'{"texts": []}' + b" " * 500_000)
    reply = client.post("/extract", json={"texts": ["Rio"]}, headers=headers)
    # A line is written after its reply.
    client.post("/extract", json={"texts": []})
    request_id = reply.headers["x-bentoml-request-id"]
    [line] = (line for line in client.read_log().splitlines() if f"span={request_id}" in line)
    assert "path=/extract" in line
    assert f"trace={trace or ''}" in line
