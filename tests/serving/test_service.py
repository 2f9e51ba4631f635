import os
import subprocess
import sys

import bentoml
import pytest

from surespan.corpus import read_corpus
from surespan.eval.bench.server import free_port
from tests.support import DEV, ROOT
from tests.support.server import assert_answers_as, serving

TEXTS = read_corpus(DEV).texts


@pytest.fixture(scope="module")
def client(bundle):
    """Plain `bentoml serve` in the checkout, which finds the service through bentofile.yaml."""
    command = [sys.executable, "-m", "bentoml", "serve"]
    with serving(command, cwd=ROOT, SURESPAN_MODEL=bundle, SURESPAN_MAX_TEXTS=120) as client:
        yield client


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
    assert reply["parity"]["fp32"]["passed"]
    assert reply["limits"]["max_texts"] == 120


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


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b'{"texts": ["secret"], "treshold": 1}', 400, "'treshold': no such field"),
        (b'{"texts": "secret"}', 400, "'texts'"),
        (b'{"texts": [1]}', 400, "'texts.0'"),
        (b'{"texts": ["secret"], "threshold": NaN}', 400, "'threshold'"),
        (b'{"texts": ["secret"], "labels": ["CITY"]}', 400, "no label 'CITY'"),
        (b'{"texts": ["secret', 400, "Invalid JSON"),
        (b'{"texts": ["\xff"]}', 400, "Invalid JSON"),
        (b"[" * 10_000, 400, "Invalid JSON"),
        (b'{"texts": [' + b'"a",' * 120 + b'"a"]}', 413, "121 texts"),
        (b'{"texts": ["' + b"a" * 200_001 + b'"]}', 413, "200001 characters"),
        (b" " * (4 * 2**20 + 1), 413, "over 4194304 bytes"),
        ([b" " * 2**20] * 5, 413, "over 4194304 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_have_one_shape_and_stay_out_of_the_log(client, body, status, message):
    reply = client.post("/extract", content=iter(body) if isinstance(body, list) else body)
    assert reply.status_code == status
    assert set(reply.json()["error"]) == {"code", "message"}
    assert message in reply.json()["error"]["message"]
    assert "secret" not in client.read_log()


def test_curl_needs_no_content_type(client):
    form = {"content-type": "application/x-www-form-urlencoded"}
    reply = client.post("/extract", content=b'{"texts": [""]}', headers=form)
    assert reply.json()["results"] == [{"entities": []}]


def test_bentomls_own_routes_and_client(client):
    for route in ("/", "/livez", "/metrics"):
        assert client.get(route).status_code == 200
    assert "/extract" in client.get("/docs.json").json()["paths"]
    with bentoml.SyncHTTPClient(str(client.base_url)) as theirs:
        assert theirs.extract(texts=[""])["results"] == [{"entities": []}]


@pytest.mark.parametrize(
    ("setting", "message"), [({}, "is damaged"), ({"SURESPAN_PRECISION": "int8"}, "no precision")]
)
def test_plain_bentoml_serve_stops_with_one_message(bundle, copy, setting, message):
    folder = copy(bundle)
    if not setting:
        (folder / "model.onnx").write_bytes(b"")
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "bentoml",
            "serve",
            "--host",
            "127.0.0.1",
            "--port",
            str(free_port()),
        ],
        cwd=ROOT,
        env={**os.environ, "SURESPAN_MODEL": str(folder), **setting},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 2
    assert "Traceback" not in result.stdout + result.stderr
    assert result.stderr.count("error: ") == result.stderr.splitlines()[-1].count(message) == 1
