"""The wheel on the lowest version of each dependency that pyproject.toml allows."""

import json
import subprocess
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

from surespan.corpus import read_corpus
from tests.support import DEV, ROOT
from tests.support.server import assert_answers_as, serving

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


def test_it_serves(bundle, on_pytorch, tmp_path):
    with serving([SURESPAN, "serve", bundle], cwd=tmp_path) as client:
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts)
        assert "FoundEntity" in client.get("/docs.json").json()["components"]["schemas"]
        assert client.post("/extract", json={"texts": 1}).status_code == 400
