"""A client for a real server on loopback."""

from contextlib import contextmanager
from dataclasses import asdict

import httpx
import pytest

from surespan.eval.bench.server import local_server


@contextmanager
def serving(command, *, cwd, **settings):
    environment = {name: str(value) for name, value in settings.items()}
    with (
        local_server(list(map(str, command)), cwd=cwd, environment=environment) as server,
        httpx.Client(base_url=server.url, timeout=120, trust_env=False) as client,
    ):
        client.read_log = server.log.read_text
        yield client


def assert_answers_as(client, extractor, texts):
    expected = [[asdict(entity) for entity in found] for found in extractor.extract(texts)]
    assert any(expected)
    reply = client.post("/extract", json={"texts": texts}).json()
    assert reply["model"] == extractor.model_id
    for result, entities in zip(reply["results"], expected, strict=True):
        assert result["entities"] == [pytest.approx(entity, abs=1e-4) for entity in entities]
