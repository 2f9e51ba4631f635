"""The OpenAPI document against the server that gives it."""

import re
import subprocess
import sys
from pathlib import Path

# JSON Schema cannot say that two lists share no item. test_masking.py checks that refusal.
HOOKS = """
import schemathesis

@schemathesis.hook
def filter_case(context, case):
    body = case.body if isinstance(case.body, dict) else {}
    labels, keep = body.get("labels"), body.get("keep")
    are_lists = isinstance(labels, list) and isinstance(keep, list)
    return not (are_lists and any(label in keep for label in labels))
"""


def test_schemathesis_finds_no_fault_and_no_reply_that_the_document_lacks(locked, tmp_path):
    # Too many texts are refused with 413, which it does not count as a refusal by itself.
    refusals = "[checks.negative_data_rejection]\nexpected-statuses = [400, 405, 413, 415, 422]\n"
    (tmp_path / "schemathesis.toml").write_text(f'hooks = "hooks"\n{refusals}')
    (tmp_path / "hooks.py").write_text(HOOKS)
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{locked.base_url}/docs.json",
    ]
    options = ["--checks", "all", "--max-examples", "50", "--seed", "0", "--no-color"]
    options += ["--header", f"Authorization: Bearer {locked.key}"]
    result = subprocess.run(command + options, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(re.search(r"(\d+) generated", result.stdout)[1]) > 200


def test_every_example_is_a_request_that_finds_entities(client):
    paths = client.get("/docs.json").json()["paths"]
    posted = {"/extract", "/redact", "/hf"}
    assert set(paths) == {*posted, "/model", "/models", "/ui", "/metrics", "/readyz", "/livez"}
    for route in posted:
        examples = paths[route]["post"]["requestBody"]["content"]["application/json"]["examples"]
        replies = [client.post(route, json=example["value"]) for example in examples.values()]
        assert {reply.status_code for reply in replies} == {200}
        assert '"start"' in replies[0].text


def test_it_has_the_limits_and_the_key_that_are_set(client, locked):
    plain, keyed = (each.get("/docs.json").json() for each in (client, locked))
    assert (
        plain["components"]["schemas"]["ExtractRequest"]["properties"]["texts"]["maxItems"] == 120
    )
    assert "security" not in plain["paths"]["/hf"]["post"]
    assert "401" in keyed["paths"]["/hf"]["post"]["responses"]
