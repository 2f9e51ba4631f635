"""Two real servers, which the tests of this folder share. test_lowest.py has its own two."""

import importlib
import sys

import pytest
from prometheus_client import REGISTRY
from uvicorn.config import HTTP_PROTOCOLS

from tests.support import ROOT
from tests.support.server import serving, serving_with_a_key


@pytest.fixture(scope="session")
def serve():
    """The command `surespan serve`."""
    return [sys.executable, "-P", "-m", "surespan", "serve"]


@pytest.fixture(scope="session")
def client(bundle):
    """Plain `bentoml serve` in the checkout, which finds the service through bentofile.yaml."""
    command = [sys.executable, "-m", "bentoml", "serve"]
    with serving(command, cwd=ROOT, SURESPAN_MODEL=bundle, SURESPAN_MAX_TEXTS=120) as client:
        yield client


@pytest.fixture(scope="session")
def locked(serve, bundle, tmp_path_factory):
    """`surespan serve` with a key, which this client sends, among a user's own modules."""
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / "tokenizers.py").write_text("raise SystemExit('the wrong module')")
    with serving_with_a_key([*serve, bundle], cwd=folder) as client:
        yield client


@pytest.fixture
def service(bundle, monkeypatch):
    """The module, imported here as BentoML would."""
    monkeypatch.setenv("SURESPAN_MODEL", str(bundle))
    monkeypatch.setenv("SURESPAN_THREADS", "1")
    # Each application registers BentoML's series anew, which one registry would refuse.
    monkeypatch.setattr(REGISTRY, "register", lambda _: None)
    # The import sets these for the workers that it expects.
    monkeypatch.setitem(HTTP_PROTOCOLS, "auto", HTTP_PROTOCOLS["auto"])
    for name in ("_SURESPAN_SUPERVISOR", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.setenv(name, "")
    monkeypatch.delitem(sys.modules, "surespan.serving.service", raising=False)
    return lambda: importlib.import_module("surespan.serving.service")
