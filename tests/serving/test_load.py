"""The service with more than one request in it."""

import asyncio
import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from surespan import Extractor
from surespan.corpus import read_corpus
from surespan.serving.engine import Engine
from surespan.serving.guard import RequestGuard
from surespan.serving.refusals import Refusal
from surespan.serving.settings import Limits
from tests.support import DEV, ROOT
from tests.support.server import serving

TEXTS = read_corpus(DEV).texts
LONG = "\n\n".join(TEXTS * 10)


def test_concurrent_requests_get_the_answers_that_they_would_alone(full_bundle):
    extractor, texts = Extractor.load(full_bundle, "cpu"), [LONG, *TEXTS, ""]
    command = [sys.executable, "-m", "surespan", "serve", full_bundle]
    with (
        serving(command, cwd=ROOT, SURESPAN_DEVICE="cpu") as client,
        ThreadPoolExecutor(32) as pool,
    ):
        replies = list(pool.map(lambda t: client.post("/extract", json={"texts": [t]}), texts))
        assert client.get("/model").json()["precision"] == "int8"
    for text, reply in zip(texts, replies, strict=True):
        expected = [pytest.approx(asdict(e), abs=1e-6) for e in extractor.extract([text])[0]]
        assert reply.json() == {"model": extractor.model_id, "results": [{"entities": expected}]}


@pytest.fixture
def held(bundle, monkeypatch):
    """An engine whose backend stops in each batch until `go` is set."""
    monkeypatch.setenv("SURESPAN_THREADS", "1")
    engine = Engine(Extractor.load(bundle), deadline_seconds=1e-6)
    engine.batches, engine.started, engine.go = [], threading.Event(), threading.Event()
    forward = engine.extractor.backend.forward

    def waiting(*batch):
        engine.batches.append(threading.current_thread().name)
        engine.started.set()
        assert engine.go.wait(30)
        return forward(*batch)

    monkeypatch.setattr(engine.extractor.backend, "forward", waiting)
    yield engine
    engine.go.set()
    engine.close()


def guarded(engine, *, client_leaves):
    """Send one long request through the guard, and return what it sends back."""
    messages, sent = [{"type": "http.request", "body": b'{"texts": []}'}], []

    async def route(scope, receive, send):
        await engine.extract([LONG], None, None)

    async def receive():
        if messages:
            return messages.pop()
        await (asyncio.to_thread(engine.started.wait) if client_leaves else asyncio.sleep(60))
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/extract", "headers": []}
    limits = Limits(deadline_seconds=60 if client_leaves else 1)
    asyncio.run(RequestGuard(route, limits)(scope, receive, send))
    engine.go.set()
    engine.close()
    return sent[0]["status"], sent[1]["body"]


def test_work_for_a_client_that_has_gone_is_dropped(held):
    assert guarded(held, client_leaves=True) == (499, b"")
    assert held.batches == ["surespan-batcher"]


def test_work_past_its_deadline_is_dropped(held):
    status, body = guarded(held, client_leaves=False)
    assert (status, json.loads(body)["error"]["code"]) == (504, "deadline")
    assert len(held.batches) <= 1


@pytest.mark.parametrize("text", ["Rio", LONG], ids=["short", "long"])
def test_a_full_queue_says_when_to_try_again(held, text):
    async def second_request():
        first = asyncio.create_task(held.extract([LONG], None, None))
        await asyncio.to_thread(held.started.wait)
        try:
            await held.extract([text], None, None)
        finally:
            first.cancel()

    with pytest.raises(Refusal) as refused:
        asyncio.run(second_request())
    response = refused.value.response()
    assert (response.status_code, int(response.headers["retry-after"]) >= 1) == (429, True)


def test_a_backend_that_fails_is_our_fault_and_the_next_request_is_answered(held, monkeypatch):
    held.go.set()
    with monkeypatch.context() as patch:
        patch.setattr(held.extractor.backend, "_run", lambda *_: 1 / 0)
        with pytest.raises(Refusal) as refused:
            asyncio.run(held.extract(TEXTS, None, None))
    assert refused.value.response().status_code == 500
    assert asyncio.run(held.extract(TEXTS[:1], None, None)) == held.extractor.extract(TEXTS[:1])
