"""Requests that must be refused, and what they must not leave behind."""

import http.client
import json
import pickle
from contextlib import ExitStack, closing

import bentoml
import httpx
import psutil
import pytest

from surespan import InputError
from surespan.eval.bench.machine import peak_bytes
from surespan.serving.settings import Access
from tests.support.server import half_sent, metric_samples, total, wait_for_open_requests

ON_THE_MODEL = [
    ("POST", "/extract", {"texts": [""]}),
    ("POST", "/hf", {"inputs": ""}),
    ("GET", "/model", None),
]


def assert_refused(reply, status, message):
    assert reply.status_code == status
    assert set(reply.json()["error"]) == {"code", "message"}
    assert message in reply.json()["error"]["message"]
    assert len(reply.content) < 1000


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b'{"texts": ["secret"], "treshold": 1}', 400, "'treshold': no such field"),
        (b'{"texts": "secret"}', 400, "'texts'"),
        (b'{"texts": [1]}', 400, "'texts.0'"),
        (b'{"texts": ["secret"], "texts": []}', 400, "the key 'texts' twice"),
        (b'{"texts": ["secret"], "threshold": NaN}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "threshold": 1e999}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "threshold": "0.5"}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "threshold": true}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "threshold": 50}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "offsets": "\\ud800"}', 400, "'offsets'"),
        (b'{"texts": ["secret"], "labels": ["CITY"]}', 400, "no label 'CITY'"),
        (b'{"texts": ["secret"], "labels": ["\\ud800"]}', 400, "no label"),
        (b'{"texts": [' + b'"a",' * 120 + b'"a"]}', 413, "121 texts"),
        (b'{"texts": ["' + b"a" * 200_001 + b'"]}', 413, "200001 characters"),
        (b" " * (4 * 2**20 + 1), 413, "over 4194304 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_stays_out_of_the_log(client, body, status, message):
    assert_refused(client.post("/extract", content=body), status, message)
    assert "secret" not in client.read_log()


@pytest.mark.parametrize("route", ["/extract", "/hf"])
def test_malformed_bodies_are_the_clients_fault(client, route):
    for body in [
        *(b"", b"null", b"[]", b'"secret"', b'{"texts": ["secret', b"{}{}", b"\x00"),
        *(b'{"texts": ["\xff"]}', b'{"texts": ["\xed\xa0\x80"]}', '{"texts": []}'.encode("utf-16")),
        *(b"[" * 100_000, b'{"a":' * 100_000, b'{"texts":' + b"[" * 400 + b"]" * 400 + b"}"),
        *(b'{"\\ud800": 1}', b'{"' + b"k" * 100_000 + b'": 1}', b'{"a": 1' + b"0" * 5000 + b"}"),
        json.dumps(dict.fromkeys(range(10_000))).encode(),
    ]:
        assert_refused(client.post(route, content=body), 400, "Send {")
    assert "Traceback" not in client.read_log()


@pytest.mark.parametrize(
    "media_type",
    [
        b"application/x-www-form-urlencoded",
        b"multipart/form-data",
        b"application/vnd.bentoml+pickle",
        b"\xff",
    ],
)
def test_a_body_is_json_whatever_it_is_said_to_be(client, media_type):
    body = b'\xef\xbb\xbf{"texts": [""]}'
    reply = client.post("/extract", content=body, headers={b"content-type": media_type})
    assert reply.json()["results"] == [{"entities": []}]


def test_a_pickle_is_not_opened(client):
    headers = {"content-type": "application/vnd.bentoml+pickle"}
    reply = client.post("/extract", content=pickle.dumps({"texts": []}), headers=headers)
    assert_refused(reply, 400, "Invalid JSON")


@pytest.mark.parametrize("inputs", [5, None, ["Rio", 5], {"text": "Rio"}], ids=str)
def test_wrong_inputs_get_one_complaint_under_their_own_name(client, inputs):
    reply = client.post("/hf", json={"inputs": inputs})
    assert_refused(reply, 400, "'inputs': it must be a string or a list of strings, got")


@pytest.mark.parametrize(("method", "route", "body"), ON_THE_MODEL)
def test_an_option_in_the_url_is_refused_and_not_ignored(client, method, route, body):
    reply = client.request(method, f"{route}?model=secret", json=body)
    assert_refused(reply, 400, "takes no query")
    assert "secret" not in reply.text


def test_a_compressed_body_is_refused_by_name(client):
    reply = client.post("/extract", content=b"\x1f\x8b", headers={"content-encoding": "gzip"})
    assert_refused(reply, 400, "Content-Encoding")


def test_wrong_routes_and_methods_have_our_shape(client):
    for path in ("/nope", "/extract/", "/static_content/nope"):
        assert_refused(client.post(path, content=b"{}"), 404, "POST /extract")
    for method, path, allowed in [
        ("GET", "/extract", "POST"),
        ("POST", "/model", "GET, HEAD"),
        ("DELETE", "/livez", "GET, HEAD"),
    ]:
        reply = client.request(method, path)
        assert_refused(reply, 405, allowed)
        assert reply.headers["allow"] == allowed


def test_text_in_any_part_of_a_request_reaches_no_log_or_metric(client):
    before = total(metric_samples(client), "bentoml_service_request_total", endpoint="/unknown")
    client.get("/extract/secret")
    client.get("/static_content/secret")
    client.get("/model?text=secret")
    client.request("SECRET", "/model")
    client.post("/extract", json={"texts": ["secret"]}, headers={"content-type": "secret"})
    client.post("/hf", json={"inputs": "secret", "secret": 1})
    trace = {"traceparent": f"00-{'1' * 32}-{'1' * 16}-01", "tracestate": "a secret"}
    client.get("/model", headers={**trace, "baggage": "a secret"})
    for forwarded in ("secret", "fe80::1%secret", "192.0.2.7"):
        client.get("/model", headers={"x-forwarded-for": forwarded})
    upgrade = {"connection": "upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    upgrade["sec-websocket-key"] = "a" * 22 + "=="
    # On a connection of its own, since the server closes it after the reply.
    httpx.get(client.base_url.join("/secret"), headers=upgrade, trust_env=False)
    client.post("/extract", json={"texts": [""], "model": "secret"})
    client.post("/redact", json={"texts": [""], "labels": ["secret"]})
    client.get("/livez")
    assert "192.0.2.7" in client.read_log()
    assert "secret" not in (client.get("/metrics").text + client.read_log()).lower()
    after = total(metric_samples(client), "bentoml_service_request_total", endpoint="/unknown")
    assert after == before + 2


@pytest.mark.parametrize(
    "headers",
    [{"content-length": 200 * 10**6}, {}, {"connection": "close"}],
    ids=["sized", "chunked", "closing"],
)
def test_200_megabytes_get_413_and_are_not_kept(client, headers):
    """By a client that reads nothing until it has sent everything."""
    [worker] = psutil.Process(client.pid).children()
    before = peak_bytes(worker.pid)
    with closing(http.client.HTTPConnection("127.0.0.1", client.base_url.port)) as connection:
        connection.request("POST", "/extract", (b" " * 10**6 for _ in range(200)), headers)
        reply = connection.getresponse()
        assert (reply.status, json.load(reply)["error"]["code"]) == (413, "too_large")
    assert peak_bytes(worker.pid) - before < 20 * 10**6


def test_past_the_limit_on_open_requests_the_server_refuses_and_lives(locked):
    with ExitStack() as stack:
        held = [stack.enter_context(half_sent(locked, {"texts": ["Rio"]})) for _ in range(4)]
        wait_for_open_requests(locked, 4)
        reply = locked.post("/hf", json={"inputs": ""})
        assert_refused(reply, 429, "4 requests are open")
        assert int(reply.headers["retry-after"]) >= 1
        assert locked.get("/livez").status_code == 200
        held[0].finish()
        assert held[0].getresponse().status == 200
    wait_for_open_requests(locked, 0)
    assert locked.post("/hf", json={"inputs": ""}).json() == []


@pytest.fixture
def stranger(locked):
    with httpx.Client(base_url=locked.base_url, timeout=120, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(("method", "route", "body"), ON_THE_MODEL)
def test_the_key_guards_what_runs_or_describes_the_model(locked, stranger, method, route, body):
    key = locked.key.encode()
    assert_refused(stranger.request(method, route, json=body), 401, "missing")
    for wrong in (key, b"Bearer", b"Basic " + key, b"Bearer " + key[:-1], b"Bearer \xff" + key):
        reply = stranger.request(method, route, json=body, headers={b"authorization": wrong})
        assert_refused(reply, 401, "wrong")
        assert reply.headers["www-authenticate"] == "Bearer"
    right = {"authorization": f"bearer {locked.key}"}
    assert stranger.request(method, route, json=body, headers=right).status_code == 200
    assert locked.key not in locked.read_log() + locked.get("/model").text


def test_the_open_routes_say_nothing_of_the_model_without_the_key(locked, stranger, on_onnx):
    for route in ("/", "/ui", "/docs.json", "/schema.json", "/metrics", "/livez", "/readyz"):
        reply = stranger.get(route)
        assert reply.status_code == 200
        assert not any(fact in reply.text for fact in ("MISC", on_onnx.model_id, "fp32"))
    assert "surespan_queue_seconds" in stranger.get("/metrics").text
    assert all("MISC" in locked.get(route).text for route in ("/docs.json", "/metrics"))
    assert stranger.get("/metrics", headers={"authorization": "Bearer old"}).status_code == 401


def test_bentomls_client_sends_the_key(locked):
    with bentoml.SyncHTTPClient(str(locked.base_url), token=locked.key) as theirs:
        assert theirs.extract(texts=[""])["results"] == [{"entities": []}]


@pytest.mark.parametrize("key", ["", " \n", "two\nlines"])
def test_a_key_that_nobody_could_send_does_not_open_the_service(monkeypatch, key):
    monkeypatch.setenv("SURESPAN_API_KEY", key)
    with pytest.raises(InputError, match="SURESPAN_API_KEY is empty or"):
        Access.from_environment()


def test_two_servers_keep_their_own_metrics(client, locked):
    before = [total(metric_samples(each), "surespan_texts_total") for each in (client, locked)]
    client.post("/extract", json={"texts": ["a"]})
    locked.post("/extract", json={"texts": ["a", "b"]})
    after = [total(metric_samples(each), "surespan_texts_total") for each in (client, locked)]
    assert after == [before[0] + 1, before[1] + 2]
