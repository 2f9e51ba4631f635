"""Two real servers, which the tests of this folder share."""

import importlib
import sys

import pytest
from prometheus_client import REGISTRY

from tests.support import ROOT
from tests.support.server import serving


@pytest.fixture(scope="session")
def client(bundle):
    """Plain `bentoml serve` in the checkout, which finds the service through bentofile.yaml."""
    command = [sys.executable, "-m", "bentoml", "serve"]
    with serving(command, cwd=ROOT, SURESPAN_MODEL=bundle, SURESPAN_MAX_TEXTS=120) as client:
        yield client


@pytest.fixture(scope="session")
def locked(bundle, tmp_path_factory):
    """`surespan serve` with a key, which this client sends, among a user's own modules."""
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / "tokenizers.py").write_text("raise SystemExit('the wrong module')")
    command = [sys.executable, "-P", "-m", "surespan", "serve", bundle]
    settings = {"SURESPAN_API_KEY": "open-sesame\n", "SURESPAN_MAX_OPEN_REQUESTS": 4}
    with serving(command, cwd=folder, **settings) as client:
        client.key = "open-sesame"
        client.headers["authorization"] = f"Bearer {client.key}"
        yield client


@pytest.fixture
def service(bundle, monkeypatch):
    """The module, imported here as BentoML would."""
    monkeypatch.setenv("SURESPAN_MODEL", str(bundle))
    monkeypatch.setenv("SURESPAN_THREADS", "1")
    # Each application registers BentoML's series anew, which one registry would refuse.
    monkeypatch.setattr(REGISTRY, "register", lambda _: None)
    monkeypatch.delitem(sys.modules, "surespan.serving.service", raising=False)
    return lambda: importlib.import_module("surespan.serving.service").Surespan
