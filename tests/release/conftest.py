import os
import shutil
from pathlib import Path

import pytest

from tests.release.make_fixtures import STORE
from tests.support import RELEASED


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Work in a copy of what the release stored, with its versions in the model store."""
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))
    stored = shutil.copytree("store", Path(os.environ["BENTOML_HOME"], "models", STORE))
    yield
    shutil.rmtree(stored)
