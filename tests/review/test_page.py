"""A whole review in headless Chromium, against the real command."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from surespan.corpus import read_corpus
from tests.support import DEV, mode, read_jsonl, write_jsonl
from tests.support.verdicts import asked, suggested

MARKUP = """👩‍🚀 <img src=x onerror="document.title='hacked'"><b>it's</b> &amp; \ud800"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "verdicts.jsonl"


@pytest.fixture
def reviewing(bundle, out, tmp_path):
    texts = [{"text": f"{MARKUP}\n\n{text}"} for text in read_corpus(DEV).texts]
    source = write_jsonl(tmp_path / "in.jsonl", texts)

    @contextmanager
    def start(*flags):
        command = [sys.executable, "-m", "surespan", "review", bundle, source, "--out", out, *flags]
        environment = {**os.environ, "BROWSER": "true"}
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, text=True, env=environment
        ) as process:
            try:
                yield process, re.search(r"http://\S+", process.stdout.readline())[0]
            finally:
                process.kill()

    return start


def press(page, key, done):
    page.keyboard.press(key)
    expect(page.locator("#progress")).to_contain_text(f"{done} of ")


def test_a_whole_review_with_a_kill_in_the_middle(page, reviewing, out):
    replies = []
    page.on("response", lambda response: replies.append(response))
    with reviewing("--count", "40", "--recall", "2") as (_, address):
        page.goto(address)
        expect(page.locator("#progress")).to_have_text("0 of 42")
        expect(page.get_by_text("What “right” means")).to_be_visible()
        for number, (text, start, end, label, _) in enumerate(asked(out)[:20]):
            assert page.locator("#context mark").all_text_contents() == [text[start:end]]
            assert page.locator("#context").text_content() == text
            assert label in page.locator("#ask").text_content()
            press(page, "nyY"[number % 3], number + 1)
        press(page, "u", 19)
        press(page, "s", 20)
        assert page.locator("#context :not(mark)").count() == 0
        assert not [r for r in replies[1:] if re.search("confidence|claim", r.text())]
    page.keyboard.press("y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    first_half = [number % 3 > 0 for number in range(19)] + [None]
    assert [question[-1] for question in asked(out)] == first_half + [None] * 20

    with reviewing("--count", "40", "--recall", "2") as (process, address):
        page.goto(address)
        expect(page.locator("#progress")).to_have_text("20 of 42")
        for done in range(21, 41):
            page.get_by_role("button", name="Yes").click(click_count=1 + (done == 30), delay=20)
            expect(page.locator("#progress")).to_have_text(f"{done} of 42")
        expect(page.locator("#ask")).to_contain_text("every name in this text marked?")
        press(page, "y", 41)
        press(page, "n", 42)
        expect(page.locator("#headline")).to_have_text("The confidence does not hold on this text.")
        name, answers, _, observed, _ = (
            page.locator("#figures tr").nth(1).locator("td").all_text_contents()
        )
        assert (name, answers, observed) == ("all", "39", f"{32 / 39:.0%}")
        expect(page.locator("#notes")).to_contain_text("missed in 1 of 2 whole texts")
        command = page.locator("#command").text_content()
        assert f"--verdicts {out}" in command
        page.get_by_role("button", name="Finish").click()
        assert command in process.communicate()[0]
        assert process.returncode == 0
    assert [question[-1] for question in asked(out)] == first_half + [True] * 20
    assert [r["nothing_missed"]["correct"] for r in read_jsonl(out)[-2:]] == [True, False]


def test_an_old_tab_changes_no_answer_and_the_command_works_beside_the_page(
    page, reviewing, out, cli, tmp_path
):
    def answers():
        return [question[-1] for question in asked(out)]

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "in.jsonl").chmod(0o600)
    with reviewing("--count", "2", "--port", str(port)) as (process, address):
        other = page.context.new_page()
        for tab in (page, other):
            tab.goto(address)
            expect(tab.locator("#progress")).to_have_text("0 of 2")
        press(other, "n", 1)
        press(page, "y", 1)
        expect(page.get_by_role("alert")).to_contain_text("Not saved")
        assert answers() == [False, None]
        press(other, "u", 0)
        press(other, "y", 1)
        press(other, "y", 2)
        press(page, "u", 2)
        assert answers() == [True, True]

        command = suggested(page.locator("#command").text_content())
        assert f"--port={port}" not in command
        assert cli(*command, "--no-page").code == 0
        total = int(command[-1])
        press(page, "u", 2)
        expect(page.locator("#progress")).to_have_text(f"2 of {total}")
        press(page, "n", 3)
        assert answers() == [True, True, False] + [None] * (total - 3)
        assert mode(out) == 0o600
        process.send_signal(signal.SIGINT)
        assert f"--port={port}" in suggested(process.communicate()[0])


def test_only_its_own_page_may_read_or_answer(reviewing, out):
    with reviewing("--count", "3") as (process, address), httpx.Client(trust_env=False) as client:
        root, answer = address.rsplit("/", 2)[0], {"number": 0, "reply": "yes"}
        before = out.read_bytes()
        for path in ("/", "/state", "/docs", "/guess/state"):
            assert client.get(root + path).status_code == 404
        assert client.post(f"{root}/answer", json=answer).status_code == 404
        for refused in (
            {"json": answer, "headers": {"host": "rebound.example"}},
            {"json": answer, "headers": {"origin": "http://other.example"}},
            {"json": {**answer, "number": -1}},
            {"json": {**answer, "reply": "maybe"}},
        ):
            assert client.post(f"{address}answer", **refused).is_client_error
        assert out.read_bytes() == before
        assert client.post(f"{address}answer", json=answer).json()["done"] == 1
        assert client.post(f"{address}answer", json=answer | {"reply": "no"}).status_code == 409
        process.send_signal(signal.SIGINT)
        said = process.communicate()[0]
        assert process.returncode == 0
        assert "2 questions are open" in said
        assert "claims" not in said
