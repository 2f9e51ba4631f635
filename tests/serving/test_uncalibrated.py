"""A bare checkpoint's scores are raw, and every reply says so."""

import asyncio

import httpx
from playwright.sync_api import expect

from tests.support.server import in_this_process

HEADER = "x-surespan-calibrated"


async def each_reply(client):
    return [
        await client.post("/extract", json={"texts": ["Rio"]}),
        await client.post("/redact", json={"texts": ["Rio"]}),
        await client.get("/model"),
        await client.post("/hf", json={"inputs": "Rio"}),
    ]


def test_every_reply_of_a_bare_checkpoint_says_so(service, checkpoint, monkeypatch):
    monkeypatch.setenv("SURESPAN_MODEL", str(checkpoint))

    async def ask():
        async with in_this_process(service().Surespan) as caller:
            return await each_reply(caller)

    *with_a_field, hugging_face = asyncio.run(ask())
    assert [reply.json()["calibrated"] for reply in with_a_field] == [False] * 3
    assert [reply.headers[HEADER] for reply in (*with_a_field[:2], hugging_face)] == ["false"] * 3
    assert isinstance(hugging_face.json(), list)


def test_a_calibrated_models_replies_have_no_such_field(client):
    async def ask():
        async with httpx.AsyncClient(base_url=client.base_url, trust_env=False) as caller:
            return await each_reply(caller)

    for reply in asyncio.run(ask()):
        assert "calibrated" not in reply.raise_for_status().json()
        assert HEADER not in reply.headers


def test_the_page_does_not_call_a_raw_score_a_probability(page, client):
    result = {"entities": [], "redactions": [], "text": ""}
    reply = {"calibrated": False, "results": [result]}
    page.goto(f"{client.base_url}/ui")
    expect(page.get_by_role("button", name="Copy masked text")).to_be_enabled()
    expect(page.get_by_text("uncalibrated")).to_be_hidden()
    page.route("**/{extract,redact}", lambda route: route.fulfill(json=reply))
    page.get_by_role("button", name="Find entities").click()
    expect(page.get_by_text("uncalibrated")).to_be_visible()
    expect(page.get_by_text("exactly right")).to_be_hidden()
