"""A client for a real server on loopback."""

import http.client
import json
import time
from contextlib import asynccontextmanager, closing, contextmanager
from dataclasses import asdict

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from surespan.eval.bench.server import local_server


@contextmanager
def serving(command, *, cwd, **settings):
    environment = {name: str(value) for name, value in settings.items()}
    with (
        local_server(list(map(str, command)), cwd=cwd, environment=environment) as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
    ):
        client.read_log, client.pid = server.log.read_text, server.pid
        yield client


@contextmanager
def serving_with_a_key(command, *, cwd):
    """A server that takes four open requests, and a client that sends its key."""
    settings = {"SURESPAN_API_KEY": "open-sesame\n", "SURESPAN_MAX_OPEN_REQUESTS": 4}
    with serving(command, cwd=cwd, **settings) as client:
        client.key = "open-sesame"
        client.headers["authorization"] = f"Bearer {client.key}"
        yield client


@asynccontextmanager
async def in_this_process(service):
    """A client for BentoML's application of a service, which runs with no server."""
    app = service.to_asgi()
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    async with app.router.lifespan_context(app), client:
        client.app = app
        yield client


def assert_answers_as(client, extractor, texts, **more_fields):
    expected = [
        [asdict(entity) | more_fields for entity in found] for found in extractor.extract(texts)
    ]
    assert any(expected)
    reply = client.post("/extract", json={"texts": texts}).json()
    assert reply["model"] == extractor.model_id
    for result, entities in zip(reply["results"], expected, strict=True):
        assert result["entities"] == [pytest.approx(entity, abs=1e-4) for entity in entities]


def metric_samples(client):
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def total(samples, name, /, **labels):
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


@contextmanager
def half_sent(client, request):
    """A request to /extract that stays open, one byte short, until `finish()`."""
    body = json.dumps(request).encode()
    with closing(
        http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=120)
    ) as open_:
        headers = {
            "authorization": client.headers.get("authorization", ""),
            "content-length": len(body),
        }
        open_.request("POST", "/extract", body[:-1], headers)
        open_.finish = lambda: open_.send(body[-1:])
        yield open_


def wait_for_open_requests(client, count):
    gauge = "bentoml_service_request_in_progress"
    for _ in range(2400):
        if total(metric_samples(client), gauge, endpoint="/extract") == count:
            return
        time.sleep(0.05)
    pytest.fail(f"the server never had {count} open requests")
