"""The wheel on the lowest version of each dependency that pyproject.toml allows.

The service's checks are those of tests/serving, on servers that start from that environment.
"""

import json
import subprocess
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from tests.serving import (
    test_access,
    test_guards,
    test_load,
    test_openapi,
    test_service,
    test_several_models,
    test_uploads,
)
from tests.support import ROOT
from tests.support.server import serving, serving_with_a_key

pytestmark = pytest.mark.environments

FOLDER = ROOT / ".venv-lowest"
SURESPAN = FOLDER / "bin" / "surespan"


def output_of(*arguments, cwd):
    result = subprocess.run([SURESPAN, *arguments], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_each_dependency_is_at_its_lower_bound():
    lines = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    site = [str(path) for path in FOLDER.glob("lib/*/site-packages")]
    for needed in map(Requirement, lines):
        if needed.marker is None or needed.marker.evaluate():
            [bound] = (clause.version for clause in needed.specifier if clause.operator == ">=")
            [installed] = metadata.distributions(name=needed.name, path=site)
            assert Version(installed.version) == Version(bound), needed.name


@pytest.mark.parametrize("command", [[], ["predict"], ["train"]], ids=str)
def test_help_works(command, tmp_path):
    assert "Usage: surespan" in output_of(*command, "--help", cwd=tmp_path)


def test_it_predicts_from_a_code_page(bundle, on_onnx, tmp_path):
    text = "Jürgen Müller fährt nach Köln."
    (tmp_path / "in.csv").write_text(f"id,text\n1,{text}\n", encoding="cp1252")
    row = json.loads(output_of("predict", bundle, "in.csv", "--out", "-", cwd=tmp_path))
    assert (row["text"], row["model"]) == (text, on_onnx.model_id)
    assert [e["start"] for e in row["entities"]] == [e.start for e in on_onnx.extract([text])[0]]


@pytest.fixture(scope="module")
def serve():
    """The command `surespan serve`, which must not find the checkout."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield [SURESPAN, "serve"]


@pytest.fixture(scope="module")
def client(serve, bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    with serving([*serve, bundle], cwd=folder, SURESPAN_MAX_TEXTS=120) as client:
        yield client


@pytest.fixture(scope="module")
def locked(serve, bundle, tmp_path_factory):
    with serving_with_a_key([*serve, bundle], cwd=tmp_path_factory.mktemp("locked")) as client:
        yield client


stranger = test_guards.stranger

test_answers = test_service.test_it_answers_as_pytorch_does
test_surrogates = test_service.test_half_an_emoji_comes_back_as_it_was_sent
test_pages = test_service.test_bentomls_own_routes
test_bentomls_client = test_service.test_bentomls_client_gets_all_that_any_other_does
test_request_ids = test_service.test_a_reply_names_its_line_in_the_log
test_metrics = test_service.test_metrics_show_stages_batches_and_every_entity_found
test_metrics_of_two_servers = test_guards.test_two_servers_keep_their_own_metrics
test_refusals = test_guards.test_a_refusal_names_its_cause_and_stays_out_of_the_log
test_malformed_bodies = test_guards.test_malformed_bodies_are_the_clients_fault
test_content_types = test_guards.test_a_body_is_json_whatever_it_is_said_to_be
test_wrong_routes = test_guards.test_wrong_routes_and_methods_have_our_shape
test_no_text_in_the_log = test_guards.test_text_in_any_part_of_a_request_reaches_no_log_or_metric
test_the_key = test_guards.test_the_key_guards_what_runs_or_describes_the_model
test_open_routes = test_guards.test_the_open_routes_say_nothing_of_the_model_without_the_key
test_strangers = test_access.test_a_page_or_a_proxy_does_not_lend_a_stranger_this_machines_address
test_openapi_examples = test_openapi.test_every_example_is_a_request_that_finds_entities
test_openapi_limits = test_openapi.test_it_has_the_limits_and_the_key_that_are_set
test_open_requests = test_guards.test_past_the_limit_on_open_requests_the_server_refuses_and_lives
test_silent_connections = (
    test_uploads.test_thousands_of_silent_connections_lose_their_oldest_and_shut_nobody_out
)
test_watch = test_several_models.test_watch_switches_under_traffic_and_refuses_a_broken_bundle


def test_concurrent_clients_and_a_sigterm(client, on_onnx):
    """It stops the server, and so comes last."""
    test_load.check_concurrent_clients_and_stop(client, on_onnx)
