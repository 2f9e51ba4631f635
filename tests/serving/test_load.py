"""The service with more than one request in it."""

import asyncio
import gc
import json
import math
import random
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import bentoml
import numpy as np
import psutil
import pytest
import uvicorn

from surespan import Extractor
from surespan.corpus import read_corpus
from surespan.serving.engine import Engine
from surespan.serving.errors import ApiError
from surespan.serving.http.connections import with_outer_layers
from surespan.serving.settings import Access, Limits
from tests.support import DEV, ROOT, spans
from tests.support.server import (
    assert_answers_as,
    half_sent,
    in_this_process,
    serving,
    wait_for_open_requests,
)

TEXTS = read_corpus(DEV).texts
LONG = "\n\n".join(TEXTS * 10)
UNITS = ["codepoint", "utf16", "utf8"]


def test_concurrent_clients_get_what_they_would_alone_even_through_a_sigterm(serve, full_bundle):
    settings = {"SURESPAN_DEVICE": "cpu", "SURESPAN_THREADS": 2}
    with serving([*serve, full_bundle], cwd=ROOT, **settings) as client:
        assert client.get("/model").json()["precision"] == "int8"
        check_concurrent_clients_and_stop(client, Extractor.load(full_bundle, "cpu"))


def check_concurrent_clients_and_stop(client, extractor):
    assert_answers_as(client, extractor, TEXTS)
    rng = random.Random(0)
    requests = [("/extract", {"texts": [LONG]}), ("/extract", {"texts": [""]})]
    for text in TEXTS:
        labels = rng.sample(extractor.labels, rng.randint(1, 4))
        options = {"threshold": rng.random(), "labels": labels, "offsets": rng.choice(UNITS)}
        chosen = dict(rng.sample(sorted(options.items()), rng.randint(0, 3)))
        requests.append(("/extract", {"texts": [f"😀 {text}", *rng.sample(TEXTS, 2)], **chosen}))
        requests.append(("/hf", {"inputs": text, "parameters": {"ignore_labels": labels[:1]}}))

    def send(request):
        return client.post(request[0], json=request[1]).raise_for_status().json()

    alone = list(map(send, requests))
    with ThreadPoolExecutor(32) as pool:
        assert list(pool.map(send, requests)) == alone

    # Some still wait for the model when the signal comes, and all for the end of their body.
    with ExitStack() as stack:
        sent = [stack.enter_context(half_sent(client, requests[0][1])) for _ in range(4)]
        wait_for_open_requests(client, 4)
        for connection in sent[:2]:
            connection.finish()
        idle = stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
        idle.sendall(b"GET /livez HTTP/1.1\r\nHost: here\r\n\r\n")
        assert idle.recv(4096)
        server = psutil.Process(client.pid)
        server.terminate()
        # The worker closes its idle connections as it begins to stop.
        while idle.recv(4096):
            pass
        for connection in sent[2:]:
            connection.finish()
        assert [json.load(connection.getresponse()) for connection in sent] == [alone[0]] * 4
    assert server.wait(120) == 0


def hold(engine, monkeypatch):
    """Make an engine's backend stop in each batch until `go` is set."""
    engine.batches, engine.started, engine.go = [], threading.Event(), threading.Event()
    forward = engine.extractor.backend.stages[0].forward

    def waiting(*batch):
        engine.batches.append(threading.current_thread().name)
        engine.started.set()
        assert engine.go.wait(30)
        return forward(*batch)

    monkeypatch.setattr(engine.extractor.backend.stages[0], "forward", waiting)
    return engine


@pytest.fixture
def held(bundle, monkeypatch, request):
    monkeypatch.setenv("SURESPAN_THREADS", "1")
    deadline = getattr(request, "param", 300)
    limits = Limits.model_construct(deadline_seconds=deadline, max_wait_seconds=math.inf)
    engine = hold(Engine(Extractor.load(bundle), limits), monkeypatch)
    yield engine
    engine.go.set()
    engine.close()


async def abandoned(service, monkeypatch, *, client_leaves):
    """Send one long request to a held model. Return the status, the body and the batches run."""
    messages, sent = [{"type": "http.request", "body": json.dumps({"texts": [LONG]}).encode()}], []

    async def receive():
        if messages:
            return messages.pop()
        await (asyncio.to_thread(engine.started.wait) if client_leaves else asyncio.sleep(60))
        return {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "scheme": "http", "method": "POST", "path": "/extract", "headers": []}
    scope |= {"client": ("127.0.0.1", 50_000), "query_string": b""}
    async with in_this_process(service().Surespan) as client:
        engine = hold(bentoml.get_current_service().models.default, monkeypatch)
        await client.app(scope, receive, send)
        engine.go.set()
    return sent[0]["status"], sent[1]["body"], engine.batches


def test_work_for_a_client_that_has_gone_is_dropped(service, monkeypatch):
    result = asyncio.run(abandoned(service, monkeypatch, client_leaves=True))
    assert result == (499, b"", ["surespan-batcher"])


def test_an_answered_request_leaves_no_timer_behind(service):
    """Each would keep its request's context until the deadline."""
    module = service()

    async def timers_after_requests():
        async with in_this_process(module.Surespan) as client:
            await client.get("/livez")
            config = uvicorn.Config(client.app, log_config=None)
            with_outer_layers(config, routes=module.ROUTES, limits=Limits(), access=Access())
            for _ in range(20):
                assert (await client.post("/extract", json={"texts": ["Rio"]})).is_success
            timers = [found for found in gc.get_objects() if type(found) is asyncio.TimerHandle]
            return sum(not timer.cancelled() for timer in timers)

    assert asyncio.run(timers_after_requests()) < 10


def test_work_past_its_deadline_is_dropped(service, monkeypatch):
    monkeypatch.setenv("SURESPAN_DEADLINE_SECONDS", "1")
    status, body, batches = asyncio.run(abandoned(service, monkeypatch, client_leaves=False))
    assert (status, json.loads(body)["error"]["code"]) == (504, "deadline")
    assert len(batches) <= 1


@pytest.mark.parametrize("held", [1e-6], indirect=True)
@pytest.mark.parametrize("text", ["Rio", LONG], ids=["short", "long"])
@pytest.mark.parametrize("slowest", ["backend", "python"])
def test_a_full_queue_says_when_to_try_again(held, monkeypatch, text, slowest):
    if slowest == "backend":
        monkeypatch.setattr("surespan.serving.engine._SHARE_OF_DEADLINE_IN_PYTHON", float("inf"))
    else:
        monkeypatch.setattr("surespan.serving.batcher.check_admission", lambda *_, **__: None)

    async def second_request():
        first = asyncio.create_task(held.extract([LONG]))
        await asyncio.to_thread(held.started.wait)
        try:
            with pytest.raises(ApiError, match="no label 'NOPE'"):
                await held.extract([text], labels=["NOPE"])
            await held.extract([text])
        finally:
            first.cancel()

    with pytest.raises(ApiError) as refused:
        asyncio.run(second_request())
    response = refused.value.response()
    assert (response.status_code, int(response.headers["retry-after"]) >= 1) == (429, True)


def test_a_backend_that_fails_is_our_fault_and_the_next_request_is_answered(held, monkeypatch):
    held.go.set()
    with monkeypatch.context() as patch:
        patch.setattr(held.extractor.backend.stages[0], "forward", lambda *_: 1 / 0)
        with pytest.raises(ApiError) as refused:
            asyncio.run(held.extract(TEXTS))
    assert refused.value.response().status_code == 500
    assert asyncio.run(held.extract(TEXTS[:1])) == held.extractor.extract(TEXTS[:1])


@pytest.mark.parametrize("step", ["backend", "decoding"])
def test_a_text_that_fails_fails_alone_and_stays_out_of_the_log(held, monkeypatch, caplog, step):
    held.go.set()
    extractor, bad = held.extractor, "a secret"
    expected = extractor.extract(TEXTS[:2])
    forward, decode = extractor.backend.stages[0].forward, extractor.decoder.decode
    [row] = extractor.encode([bad]).rows

    def poisoned(pieces, *rest):
        guilty = np.array([each[: len(row)].tolist() == row for each in pieces])
        return np.where(guilty[:, None, None], np.nan, forward(pieces, *rest).logits), None

    def fussy(scored, query):
        return {}[bad] if bad in [item.text for item in scored] else decode(scored, query)

    if step == "backend":
        monkeypatch.setattr(extractor.backend.stages[0], "forward", poisoned)
    else:
        monkeypatch.setattr(extractor.decoder, "decode", fussy)

    async def side_by_side():
        requests = ([TEXTS[0], bad, TEXTS[1]], TEXTS[:2], [bad])
        answers = (held.extract(texts) for texts in requests)
        return await asyncio.gather(*answers, return_exceptions=True)

    [first, failed, last], neighbour, lone = asyncio.run(side_by_side())
    assert spans([first, last]) == spans(neighbour) == spans(expected)
    assert failed.code == lone.code == "inference_failed"
    assert "ERROR" in caplog.text
    assert "secret" not in caplog.text + str(failed)
