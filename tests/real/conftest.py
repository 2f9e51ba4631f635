import subprocess
import sys

import pytest

from surespan import Extractor
from tests.support import ROOT


@pytest.fixture(scope="session")
def default_bundle(tmp_path_factory):
    """Built by the Makefile's own recipe, as for `make serve`."""
    models = tmp_path_factory.mktemp("models")
    settings = [f"MODELS={models}", f"BIN={sys.prefix}/bin"]
    command = ["make", "--assume-old=install", "bundle", *settings]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return models / "default"


@pytest.fixture(scope="session")
def default(default_bundle):
    return Extractor.load(default_bundle, "cpu")
