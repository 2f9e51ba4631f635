import sys

import pytest
from playwright.sync_api import expect

from surespan import Extractor
from surespan.corpus import read_corpus
from tests.support import DEV, ROOT
from tests.support.server import serving

TEXTS = read_corpus(DEV).texts[:20]
CONTACT = "Ring +44 20 7946 0958, card 4539 1488 0343 6467, or write to ann@b.example"


def results(client, route, **request):
    return client.post(route, json=request).raise_for_status().json()["results"]


def test_near_misses_are_those_of_python(client, on_onnx):
    expected = on_onnx.extract(TEXTS, near_misses=True)
    assert any(entity.near_miss for own in expected for entity in own)
    assert results(client, "/extract", texts=TEXTS, near_misses=True) == [
        {"entities": [pytest.approx(entity.as_dict(), abs=1e-4) for entity in own]}
        for own in expected
    ]


def test_redact_answers_as_python_does_and_a_failed_text_is_left_out(client, on_onnx):
    options = {"labels": ["PER"], "style": "pseudonym"}
    *masked, failed = results(client, "/redact", texts=[*TEXTS, "Zworn " * 20_000], **options)
    assert masked == [own.as_dict() for own in on_onnx.redact(TEXTS, **options)]
    assert list(failed) == ["error"]
    assert "Zworn" not in str(failed) + client.read_log()


@pytest.mark.parametrize(
    ("options", "left"),
    [({}, []), ({"labels": ["PER"]}, []), ({"labels": ["PER"], "keep": ["PHONE"]}, ["7946"])],
)
def test_the_detectors_are_on_until_keep_spares_one(client, options, left):
    [masked] = results(client, "/redact", texts=[CONTACT], **options)
    assert [secret for secret in ("7946", "4539", "ann@") if secret in masked["text"]] == left


def test_extract_reports_a_detectors_matches_only_when_it_is_named(client):
    [unasked] = results(client, "/extract", texts=[CONTACT])
    assert all(entity["confidence"] is not None for entity in unasked["entities"])
    [[email]] = results(client, "/extract", texts=[CONTACT], labels=["EMAIL"])[0].values()
    assert (email["text"], email["confidence"], email["source"]) == ("ann@b.example", None, "rule")


def test_redactions_count_in_the_unit_that_is_asked_for(client):
    [plain], [wide] = (
        results(client, "/redact", texts=[f"😀 {TEXTS[7]}"], offsets=unit)
        for unit in ("codepoint", "utf8")
    )
    assert wide["text"] == plain["text"]
    assert wide["redactions"][0]["start"] == len(
        f"😀 {TEXTS[7]}"[: plain["redactions"][0]["start"]].encode()
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"texts": "Zworn"},
        {"labels": []},
        {"labels": ["CITY"]},
        {"keep": ["CITY"]},
        {"keep": "EMAIL"},
        {"labels": ["PER"], "keep": ["PER"]},
        {"style": "stars"},
        {"rules": {"builtin": ["URL"]}},
    ],
)
def test_a_bad_request_is_refused_without_its_text(client, fields):
    reply = client.post("/redact", json={"texts": ["Zworn"], **fields})
    assert reply.status_code == 400
    assert "Zworn" not in reply.text


def test_redact_needs_the_key(locked):
    assert (
        locked.post("/redact", json={"texts": ["a"]}, headers={"authorization": ""}).status_code
        == 401
    )


def test_the_page_shows_near_misses_and_the_masked_text(page, client):
    text = "<b>Hi</b> " + " ".join(TEXTS)
    page.goto(f"{client.base_url}/ui")
    page.get_by_label("Text").fill(text)
    for style in ("label", "pseudonym"):
        page.get_by_label("Style of the mask").select_option(style)
        [expected] = results(client, "/redact", texts=[text], style=style)
        expect(page.locator("#masked")).to_have_js_property("textContent", expected["text"])
    [found] = results(client, "/extract", texts=[text], near_misses=True)
    near = [
        entity["text"]
        for entity in found["entities"]
        if "near_miss" in entity and entity["confidence"] >= 0.01
    ]
    assert (
        sorted(page.locator("#near-rows td:first-child").all_text_contents()) == sorted(near) != []
    )
    assert page.locator("#masked *").count() == 0


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_the_masked_text_can_be_copied_and_only_when_it_is_current(page, client, has_clipboard_api):
    if not has_clipboard_api:
        page.add_init_script("navigator.clipboard.writeText = undefined")
    page.goto(f"{client.base_url}/ui")
    box, button = page.locator("#masked"), page.locator("#copy-masked")
    text = f"{TEXTS[7]}\n\n  {CONTACT}"
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Copy masked text").click()
    expect(button).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == results(client, "/redact", texts=[text])[0]["text"]
    assert "4539" not in copied

    held = []
    page.route("**/redact", lambda route: held.append(route))
    for change in (
        lambda: page.get_by_label("Style of the mask").select_option("mask"),
        lambda: page.get_by_label("Text").fill("Another text"),
    ):
        with page.expect_request("**/redact"):
            change()
        assert (box.text_content(), button.text_content()) == ("Masking…", "Copy masked text")
        assert button.is_disabled()
    held[-1].fulfill(status=502)
    expect(box).to_contain_text("No answer")
    assert button.is_disabled()


def test_the_operators_rules_apply_on_every_route(bundle, tmp_path, page):
    rules, text = tmp_path / "rules.yaml", f"{TEXTS[7]} Write to a@b.example"
    rules.write_text("builtin: [EMAIL]")
    extractor = Extractor.load(bundle, rules=rules)
    with serving(
        [sys.executable, "-m", "surespan", "serve", bundle, "--rules", rules], cwd=ROOT
    ) as client:
        assert client.get("/model").json()["rule_labels"] == ["EMAIL"]
        [found] = results(client, "/extract", texts=[text])
        expected = [entity.as_dict(with_source=True) for entity in extractor.extract([text])[0]]
        assert found["entities"] == [pytest.approx(entity, abs=1e-4) for entity in expected]
        assert (expected[-1]["source"], expected[-1]["confidence"]) == ("rule", None)
        assert client.post("/hf", json={"inputs": text}).json()[-1]["score"] is None
        assert results(client, "/redact", texts=[text])[0]["text"].endswith("to [EMAIL]")
        page.goto(f"{client.base_url}/ui")
        page.get_by_label("Text").fill(text)
        expect(page.locator("#rows tr").last).to_have_text("a@b.exampleEMAILby rule")
