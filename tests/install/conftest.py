import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.fixture(autouse=True)
def _without_the_checkout(request, monkeypatch):
    """What is tested in another environment must be what is installed there."""
    if request.node.get_closest_marker("environments"):
        monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture
def without_surespan(tmp_path):
    """The Python of a new environment that has the base install's dependencies, by links."""
    folder = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [source] = ROOT.glob(".venv-base/lib/*/site-packages")
    [target] = folder.glob("lib/*/site-packages")
    for path in source.iterdir():
        if not path.name.startswith("surespan"):
            (target / path.name).symlink_to(path)
    return folder / "bin" / "python"
