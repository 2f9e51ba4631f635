"""The pages, in headless Chromium."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

from surespan.corpus import read_corpus
from tests.support import DEV
from tests.support.browser import chromium, find_chromium

MARKUP = (
    """<img src=x onerror="document.title='hacked'"></textarea><b>it's</b> &amp; $HOME `id` \\"""
)
TEXT = f"👩‍🚀 {MARKUP}\n\n" + " 👍🏽 ".join(read_corpus(DEV).texts[:12])

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("Chromium is not on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)
        yield page
        assert errors == []


def marks(page):
    script = "marks => marks.map(mark => [mark.textContent, mark.dataset.note ?? null])"
    return page.locator("#marked mark").evaluate_all(script)


def shown(entities):
    return [[e["text"], f"{e['label']} {int(100 * e['confidence']) / 100:.2f}"] for e in entities]


def paste(page, text):
    page.get_by_label("Text").fill(text)
    expect(page.locator("#marked")).to_have_js_property("textContent", text)


def run_copied(page, **environment):
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": os.environ["PATH"], **environment}
    result = subprocess.run(["sh", "-c", command], env=environment, capture_output=True, check=True)
    return json.loads(result.stdout)["results"][0]["entities"]


def test_paste_slide_and_copy(page, client):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{client.base_url}/ui")
    paste(page, TEXT)
    entities = client.post("/extract", json={"texts": [TEXT]}).json()["results"][0]["entities"]
    assert marks(page) == shown(entities)
    assert page.locator("#marked :not(mark), #curl *").count() == 0
    assert page.title() == "surespan"

    threshold = round(sorted(e["confidence"] for e in entities)[len(entities) // 2] - 0.005, 2)
    page.get_by_label("Threshold").fill(str(threshold))
    kept = [entity for entity in entities if entity["confidence"] >= threshold]
    assert 0 < len(kept) < len(entities)
    assert marks(page) == shown(kept)
    assert run_copied(page) == kept
    assert set(requested) == {f"{client.base_url}/ui", f"{client.base_url}/extract"}


def test_it_asks_for_the_key_and_keeps_it_out_of_the_command(page, locked):
    page.goto(f"{locked.base_url}/ui")
    expect(page.locator("#status")).to_contain_text("API key is missing")
    page.get_by_label("API key").fill(locked.key)
    paste(page, TEXT)
    assert locked.key not in page.locator("#curl").text_content()
    assert shown(run_copied(page, SURESPAN_API_KEY=locked.key)) == marks(page) != []


def test_a_text_that_fails_shows_why_and_no_old_entities(page, client):
    page.goto(f"{client.base_url}/ui")
    paste(page, TEXT)
    page.get_by_label("Text").fill("a " * 50_001)
    expect(page.locator("#status")).to_contain_text("100002 characters")
    assert marks(page) == []


def test_entities_may_nest_and_cross(page, client):
    text = "😀 Bank of New York Times"
    spans = [(3, 19, "ORG"), (11, 19, "LOC"), (11, 25, "<i>"), (3, 7, "MISC")]
    entities = [{"start": a, "end": b, "label": label, "confidence": 0.5} for a, b, label in spans]
    page.route(
        "**/extract", lambda route: route.fulfill(json={"results": [{"entities": entities}]})
    )
    page.goto(f"{client.base_url}/ui")
    paste(page, text)
    assert marks(page) == [
        ["Bank of New York", "ORG 0.50"],
        ["Bank", "MISC 0.50"],
        ["New York", None],
        ["New York", "LOC 0.50"],
        [" Times", "<i> 0.50"],
    ]


def test_the_page_of_docs_works_and_asks_no_other_host(page, client):
    outside = []

    def stop(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(str(client.base_url)), stop)
    page.goto(f"{client.base_url}/")
    page.get_by_text("/extract", exact=True).click()
    expect(page.get_by_text("Maria Keller joined").first).to_be_visible()
    assert outside == []
