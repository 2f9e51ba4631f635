"""The pages, in headless Chromium."""

import json
import os
import subprocess
from itertools import pairwise
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from surespan.corpus import read_corpus
from tests.support import DEV

MARKUP = (
    """<img src=x onerror="document.title='hacked'"></textarea><b>it's</b> &amp; $HOME `id` \\"""
)
TEXT = f"👩‍🚀 {MARKUP}\n\n" + " 👍🏽 ".join(read_corpus(DEV).texts[:12])


def marks(page):
    script = "marks => marks.map(mark => [mark.textContent, mark.dataset.note ?? null])"
    return page.locator("#marked mark").evaluate_all(script)


def shown(entities):
    return [[e["text"], f"{e['label']} {int(100 * e['confidence']) / 100:.2f}"] for e in entities]


def paste(page, text):
    page.get_by_label("Text").fill(text)
    expect(page.locator("#marked")).to_have_js_property("textContent", text)


def run_copied(page, **environment):
    page.get_by_role("button", name="Copy curl").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    command = page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": os.environ["PATH"], **environment}
    result = subprocess.run(
        ["sh"], input=command.encode(), env=environment, capture_output=True, check=True
    )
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
    assert set(requested) == {f"{client.base_url}/{name}" for name in ("ui", "extract", "redact")}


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


def answer_with(page, text, names):
    """Stand in for the model: each name is an entity, with its label and confidence."""
    entities = [
        {
            "start": text.index(name),
            "end": text.index(name) + len(name),
            "label": label,
            "confidence": c,
        }
        for name, label, c in names
    ]
    page.route(
        "**/extract", lambda route: route.fulfill(json={"results": [{"entities": entities}]})
    )


def listed(page):
    return [row.split("\t") for row in page.locator("#rows tr").all_inner_texts()]


def test_the_list_and_the_filter_follow_the_threshold(page, client):
    text = "Ann left the Bank of Kenya for Oslo."
    names = [
        ("Ann", "PER", 0.9),
        ("Bank of Kenya", "ORG", 0.8),
        ("Kenya", "LOC", 0.3),
        ("Oslo", "LOC", 0.7),
    ]
    answer_with(page, text, names)
    page.goto(f"{client.base_url}/ui")
    paste(page, text)
    assert listed(page) == [[name, label, f"{c:.2f}"] for name, label, c in names]
    page.get_by_label("Threshold").fill("0.5")
    page.get_by_label("ORG (1)").uncheck()
    expect(page.get_by_label("LOC (1)")).to_be_checked()
    assert [row[0] for row in listed(page)] == [mark[0] for mark in marks(page)] == ["Ann", "Oslo"]
    expect(page.locator("#status")).to_have_text("2 of 4 shown")
    assert '"labels":["LOC","PER"]' in page.locator("#curl").text_content()


def test_each_line_has_its_own_direction_and_a_label_stays_with_its_words(page, client):
    text = "Maria met زار محمد in Bonn\nسافرت ليلى إلى Paris أمس\nالقاهرة، دبي"
    names = ["Maria", "محمد", "Bonn", "ليلى", "Paris", "القاهرة", "دبي"]
    answer_with(page, text, [(name, "LOC", 0.9) for name in names])
    page.goto(f"{client.base_url}/ui")
    paste(page, text)
    script = (
        "marks => marks.map(mark => [...mark.getClientRects()].map(box => [box.left, box.right]))"
    )
    boxes = page.locator("#marked mark").evaluate_all(script)
    for own in map(sorted, boxes):
        assert all(b[0] - a[1] < 6 for a, b in pairwise(own)), "a mark is in pieces"
    left = [min(own)[0] for own in boxes]
    middle = page.viewport_size["width"] / 2
    assert left[0] < left[1] < left[2] < middle
    assert left[3] > left[4] > middle
    assert left[5] > left[6] > middle


def test_the_slider_does_not_show_an_old_result_while_it_reads(page, client):
    page.goto(f"{client.base_url}/ui")
    paste(page, TEXT)
    held = []
    page.route("**/extract", lambda route: held.append(route))
    with page.expect_request("**/extract"):
        page.get_by_label("Text").fill("Another text")
    page.get_by_label("Threshold").fill("0.1")
    assert (page.locator("#status").text_content(), marks(page), listed(page)) == (
        "Reading…",
        [],
        [],
    )
    held[0].continue_()
    expect(page.locator("#marked")).to_have_text("Another text")


def test_after_the_api_page_and_back_the_result_is_that_of_the_box(page, client):
    page.goto(f"{client.base_url}/ui")
    paste(page, TEXT)
    before = marks(page)
    page.get_by_role("link", name="API reference").click()
    expect(page.get_by_role("heading", name="surespan")).to_be_visible()
    assert page.title() == "surespan API"
    page.go_back()
    expect(page.get_by_label("Text")).to_have_value(TEXT)
    expect(page.locator("#marked")).to_have_js_property("textContent", TEXT)
    assert marks(page) == before


@pytest.mark.parametrize("length", [150_000, 250_000])
def test_a_long_text_is_told_one_limit(page, client, length):
    page.goto(f"{client.base_url}/ui")
    page.get_by_label("Text").fill("a " * (length // 2))
    expect(page.locator("#status")).to_contain_text(f"{length} characters, and the limit is 100000")


def test_an_empty_box_and_a_proxys_error_page(page, client):
    page.goto(f"{client.base_url}/ui")
    page.get_by_label("Text").fill(" ")
    expect(page.locator("#status")).to_have_text("Type or paste some text.")
    page.route("**/extract", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.get_by_label("Text").fill("Oslo")
    expect(page.locator("#status")).to_contain_text("status 502 came from a proxy")


def test_the_command_for_a_long_text_runs_and_its_box_stays_small(page, client):
    page.goto(f"{client.base_url}/ui")
    # More bytes than one argument of a program may have.
    paste(page, TEXT + "\n\n" + "\u3000" * 50_000)
    assert page.locator("#curl").bounding_box()["height"] < 200
    assert shown(run_copied(page)) == marks(page) != []


def test_on_a_phone_it_fits_and_a_finger_can_use_it(page, locked):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{locked.base_url}/ui")
    page.get_by_label("API key").fill(locked.key)
    paste(page, TEXT)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for control in page.locator("a, button, #key, #threshold, #labels label").all():
        assert min(control.bounding_box()["height"], control.bounding_box()["width"]) >= 44


def test_a_phone_breaks_no_word_that_fits_on_a_line(page, client):
    text = "Konstantinopoulos left Braunschweig."
    answer_with(
        page, text, [("Konstantinopoulos", "ORGANIZATION", 0.9), ("Braunschweig", "LOC", 0.8)]
    )
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(f"{client.base_url}/ui")
    paste(page, text)
    count_lines = """parts => parts.map(part => {
        const range = new Range();
        range.selectNodeContents(part.firstChild);
        return range.getClientRects().length;
    })"""
    assert page.locator("#rows td:first-child, mark").evaluate_all(count_lines) == [1] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_near_miss_that_would_read_as_zero_is_not_listed(page, client):
    near = [
        {"start": 0, "end": end, "label": "PER", "confidence": confidence, "near_miss": True}
        for end, confidence in [(3, 0.009), (7, 0.2)]
    ]
    page.route("**/extract", lambda route: route.fulfill(json={"results": [{"entities": near}]}))
    page.goto(f"{client.base_url}/ui")
    paste(page, "Ann Lee")
    assert page.locator("#near-rows tr").all_inner_texts() == ["Ann Lee\tPER\t0.20"]


def test_behind_a_path_prefix_both_pages_stay_under_it(page, client):
    prefix, escaped = f"{client.base_url}/tools/ner", []

    def as_a_proxy(route):
        url = route.request.url
        if not url.startswith(f"{prefix}/"):
            escaped.append(url)
        route.fulfill(response=route.fetch(url=url.replace(prefix, str(client.base_url))))

    page.route("**/*", as_a_proxy)
    page.goto(f"{prefix}/ui")
    expect(page.get_by_role("button", name="Copy masked text")).to_be_enabled()
    assert f"{prefix}/extract" in page.locator("#curl").text_content()
    page.get_by_role("link", name="API reference").click()
    page.get_by_text("/extract", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/extract") as posted:
        page.get_by_role("button", name="Execute").click()
    assert (posted.value.url, posted.value.status, escaped) == (f"{prefix}/extract", 200, [])


def test_a_slash_after_ui_leads_to_the_page_under_any_prefix(client):
    location = client.get("/ui/").headers["location"]
    assert urljoin("https://site.example/ner/ui/", location) == "https://site.example/ner/ui"
    assert "<title>surespan</title>" in client.get("/ui/", follow_redirects=True).text
