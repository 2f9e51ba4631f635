"""`bentoml build`, and the bento in a home and an environment that have nothing else of ours."""

import os
import re
import subprocess
import sys

import pytest
import yaml

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.store import add_to_store
from surespan.corpus import read_corpus
from tests.support import DEV, ROOT
from tests.support.server import assert_answers_as, serving

pytestmark = pytest.mark.environments


def bentoml(*arguments, python=sys.executable, cwd=ROOT, **settings):
    environment = {**os.environ, **{name: str(value) for name, value in settings.items()}}
    command = [python, "-m", "bentoml", *arguments]
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def test_a_bento_serves_the_model_that_it_was_built_with_from_anywhere(
    bundle, full_bundle, on_pytorch, without_surespan, tmp_path
):
    pinned = add_to_store(bundle, read_manifest(bundle), "surespan")
    code, said = bentoml("build")
    assert (code, f"model is {pinned}" in said) == (0, True), said
    newer = add_to_store(full_bundle, read_manifest(full_bundle), "surespan")
    assert bentoml("export", "surespan:latest", tmp_path / "ner.bento")[0] == 0

    there = {"cwd": tmp_path, "BENTOML_HOME": tmp_path / "home"}
    assert bentoml("import", tmp_path / "ner.bento", python=without_surespan, **there)[0] == 0
    # Neither a newer version of the model nor a stray variable may replace it.
    assert bentoml("models", "export", newer, tmp_path / "newer.bentomodel")[0] == 0
    assert (
        bentoml(
            "models", "import", tmp_path / "newer.bentomodel", python=without_surespan, **there
        )[0]
        == 0
    )
    command = [without_surespan, "-m", "bentoml", "serve", "surespan:latest"]
    with serving(command, **there, SURESPAN_MODEL=full_bundle) as client:
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts)
        assert client.get("/ui").status_code == 200

    [folder] = tmp_path.glob("home/bentos/surespan/*/")
    assert "/hf" in yaml.safe_load((folder / "apis/openapi.yaml").read_text())["paths"]
    assert "BENTOML_DO_NOT_TRACK" in (folder / "env/docker/Dockerfile").read_text()
    needs = folder / "env/python/requirements.txt"
    assert "://" not in needs.read_text()
    pip = [without_surespan, "-m", "pip", "install", "--dry-run", "--no-index", "-r", needs]
    assert (
        "Would install"
        not in subprocess.run(pip, check=True, capture_output=True, text=True).stdout
    )


def test_a_folder_and_extras_can_be_packed(bundle, tmp_path):
    code, said = bentoml(
        "build", BENTOML_HOME=tmp_path, SURESPAN_MODEL=bundle, SURESPAN_EXTRAS="ja"
    )
    assert code == 0, said
    [needs] = tmp_path.glob("bentos/surespan/*/env/python/requirements.txt")
    assert re.search(r"^fugashi==", needs.read_text(), re.MULTILINE)
    [stored] = tmp_path.glob("models/surespan/*/")
    assert read_manifest(stored) == read_manifest(bundle)


def test_a_run_is_not_packed(run, tmp_path):
    code, said = bentoml("build", BENTOML_HOME=tmp_path, SURESPAN_MODEL=run)
    assert (code, "is not a bundle" in said, "Traceback" in said) == (1, True, False), said
