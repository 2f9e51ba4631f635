"""Who is answered. A client on another machine is a made-up address in this process."""

import asyncio
import re
from types import SimpleNamespace

import httpx
import pytest
import uvicorn
import yaml
from starlette.responses import Response

from surespan import InputError
from surespan.serving.guard import Guard
from surespan.serving.http.connections import with_outer_layers
from surespan.serving.http.pages import pages_app
from surespan.serving.http.routes import Routes
from surespan.serving.settings import Access, Limits
from tests.support import ROOT

STRANGER = "192.0.2.7"
BODY = {"texts": ["Rio"]}
FOREIGN_HEADERS = [
    {"host": "rebound.example:3000"},
    {"host": "localhost.example"},
    {"host": "127.0.0.1.example"},
    {"host": "notlocalhost"},
    {"host": "192.0.2.7:3000"},
    {"origin": "https://site.example"},
    {"origin": "http://localhost:3000@site.example"},
    {"origin": "http://site.example/.localhost"},
    {"origin": "null"},
    {"x-forwarded-for": STRANGER},
    {"x-forwarded-for": f"{STRANGER}, 127.0.0.1"},
    {"x-forwarded-host": "ner.example"},
    {"x-real-ip": STRANGER},
    {"forwarded": 'for=127.0.0.1, For="[2001:db8::7]:4711";proto=https'},
]


def ask(app, client, path="/model", headers=None):
    transport = httpx.ASGITransport(app, client=(client, 50_000))
    caller = httpx.AsyncClient(transport=transport, base_url="http://localhost:3000")
    return asyncio.run(caller.get(path, headers=headers))


def guarded(**access):
    pages = pages_app()
    pages.get("/model")(lambda: None)
    routes = Routes(SimpleNamespace(name="surespan", apis={}), pages)
    return Guard(Response(), routes=routes, limits=Limits(), access=Access(**access))


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.1.1", "::1", "::ffff:127.0.0.1"])
def test_a_loopback_client_needs_no_key(address):
    assert ask(guarded(), address).status_code == 200


@pytest.mark.parametrize("address", [STRANGER, "172.17.0.1", "::ffff:192.0.2.7", "fe80::1", ""])
def test_any_other_client_gets_only_the_probes_and_is_told_how_to_open_it(address):
    for path in ("/model", "/metrics", "/ui", "/nope"):
        reply = ask(guarded(), address, path)
        assert (reply.status_code, reply.json()["error"]["code"]) == (403, "forbidden")
        assert re.search("SURESPAN_API_KEY.*SURESPAN_PUBLIC=true", reply.text)
    for probe in ("/livez", "/readyz"):
        assert ask(guarded(), address, probe, {"host": "10.1.2.3:3000"}).status_code == 200


def test_a_key_or_public_opens_it_and_public_does_not_lift_a_key():
    foreign = {"host": "ner.example", "origin": "https://site.example"}
    keyed = {**foreign, "authorization": "Bearer key"}
    assert ask(guarded(public=True), STRANGER, headers=foreign).status_code == 200
    assert ask(guarded(api_key="key"), STRANGER, headers=keyed).status_code == 200
    assert ask(guarded(api_key="key", public=True), STRANGER).status_code == 401


def test_only_a_true_value_of_public_opens_it(monkeypatch):
    for value, is_closed in [("true", False), ("1", False), ("false", True), ("", True)]:
        monkeypatch.setenv("SURESPAN_PUBLIC", value)
        assert Access.from_environment().is_closed == is_closed
    monkeypatch.setenv("SURESPAN_PUBLIC", "maybe")
    with pytest.raises(InputError, match="SURESPAN_PUBLIC is 'maybe'"):
        Access.from_environment()


def test_a_stranger_cannot_claim_to_be_forwarded_from_loopback(service, monkeypatch):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", "*")
    module = service()
    config = uvicorn.Config(module.Surespan.to_asgi(), log_config=None)
    app = with_outer_layers(config, routes=module.ROUTES, limits=Limits(), access=Access())
    claim = {"x-forwarded-for": "127.0.0.1"}
    assert ask(app, STRANGER, "/ui", claim).status_code == 403


def test_plain_bentoml_serve_answers_each_name_of_this_machine(client):
    for host in ("localhost", "LOCALHOST.", "127.0.0.1", "[::1]", "0.0.0.0", "[::]", "a.localhost"):
        for place in (host, f"{host}:3000"):
            headers = {"host": place, "origin": f"http://{place}", "x-forwarded-for": "::1"}
            assert client.post("/extract", json=BODY, headers=headers).status_code == 200


@pytest.mark.parametrize("headers", FOREIGN_HEADERS, ids=str)
def test_a_page_or_a_proxy_does_not_lend_a_stranger_this_machines_address(client, locked, headers):
    reply = client.post("/extract", json=BODY, headers=headers)
    assert (reply.status_code, reply.json()["error"]["code"]) == (403, "forbidden")
    assert client.get("/model", headers=headers).status_code == 403
    assert locked.post("/extract", json=BODY, headers=headers).status_code == 200


def test_the_manuals_alerts_get_their_series_from_a_scrape_with_no_key(locked):
    manual = (ROOT / "docs" / "deploy.md").read_text(encoding="utf-8")
    [alerts] = re.findall(r"```yaml\n(groups:.*?)```", manual, re.DOTALL)
    [group] = yaml.safe_load(alerts)["groups"]
    needed = {name for rule in group["rules"] for name in re.findall(r"surespan_\w+", rule["expr"])}
    scraped = httpx.get(locked.base_url.join("/metrics"), timeout=120, trust_env=False).text
    assert "surespan_drift_distance" in needed
    assert needed <= set(re.findall(r"^\w+", scraped, re.MULTILINE))
