"""How `surespan serve` hands over to BentoML. tests/serving runs the server that this gives."""

import os
import runpy
import sys
from unittest.mock import patch

import pytest

from surespan.eval.bench.server import free_port


@pytest.fixture
def serve(cli, bundle, monkeypatch):
    """Run the command up to BentoML's start, and give what BentoML would have got."""
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(runpy, "run_module", lambda *_, **__: sys.exit(7))
    # On Windows it would start another process, and end this one with 0.
    monkeypatch.delattr(os, "execve")

    def run(*options, **settings):
        with patch.dict(os.environ, settings):
            result = cli("serve", bundle, "--port", free_port(), *options)
            return result, dict(os.environ)

    return run


def test_it_runs_in_this_process_on_loopback_without_usage_reports(serve):
    result, environment = serve(BENTOML_DO_NOT_TRACK="false")
    assert (result.code, result.err) == (7, "")
    assert sys.argv[sys.argv.index("--host") + 1] == "127.0.0.1"
    assert environment["BENTOML_DO_NOT_TRACK"] == "true"


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({}, "Only clients on this machine are answered"),
        ({"SURESPAN_PUBLIC": "true"}, "Anyone who can reach 0.0.0.0 may use the model"),
        ({"SURESPAN_API_KEY": "k" * 32}, ""),
    ],
)
def test_a_host_alone_does_not_open_it(serve, settings, warning):
    result, environment = serve("--host", "0.0.0.0", **settings)
    assert result.err.partition(", and")[0].partition(". ")[0] == warning
    assert environment.get("SURESPAN_PUBLIC") == settings.get("SURESPAN_PUBLIC")
