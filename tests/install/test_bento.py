"""Building a bento, and serving it in a home and an environment that have nothing else of ours."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from surespan import InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.requirements import NVIDIA_PINS, serving_requirements
from surespan.corpus import read_corpus
from tests.support import DEV, ROOT, contents, mode
from tests.support.server import assert_answers_as, serving

FROM_THE_WHEEL = ROOT / ".venv-base" / "bin" / "python"
ON_THE_LOWEST = ROOT / ".venv-lowest" / "bin" / "python"
CONSTRAINTS = (ROOT / "constraints.txt").read_text().splitlines()


def run_module(python, *arguments, cwd, code=0, **settings):
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    command = [python, "-m", *arguments]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done


@pytest.fixture
def rules(tmp_path):
    """Rules with a pattern, and with a list that only its owner may read."""
    lists = tmp_path / "rules" / "lists"
    lists.mkdir(parents=True)
    (lists / "projects.txt").write_text("Quokka Vortex\n")
    (lists / "projects.txt").chmod(0o600)
    written = {
        "patterns": [{"label": "TICKET", "regex": r"TCK-\d+"}],
        "lists": [{"label": "PROJECT", "file": "lists/projects.txt"}],
    }
    path = lists.with_name("rules.yaml")
    path.write_text(yaml.safe_dump(written))
    return path


@pytest.mark.environments
def test_a_bento_from_the_wheel_serves_its_model_and_rules_from_anywhere(
    bundle, full_bundle, on_pytorch, rules, without_surespan, tmp_path
):
    here = {"cwd": rules.parent, "BENTOML_HOME": tmp_path / "builder"}
    build = ["surespan", "build", bundle, "--rules", "rules.yaml", "--name", "ner", "--json"]
    built = json.loads(run_module(FROM_THE_WHEEL, *build, **here).stdout)
    folder = Path(built["folder"])
    assert mode(folder / "src" / "surespan-rules.json") == 0o600
    for path, content in contents(folder).items():
        assert bytes(tmp_path) not in content, path
        assert bytes(ROOT) not in content, path
    run_module(FROM_THE_WHEEL, "bentoml", "export", built["tag"], tmp_path / "ner.tar", **here)
    shutil.rmtree(rules.parent)

    there = {"cwd": tmp_path, "BENTOML_HOME": tmp_path / "home"}
    run_module(without_surespan, "bentoml", "import", tmp_path / "ner.tar", **there)
    # Neither a newer version of the model nor a stray variable may replace it.
    newer = run_module(ON_THE_LOWEST, "surespan", "build", full_bundle, "--json", **there)
    assert json.loads(newer.stdout)["model"].partition(":")[0] == built["model"].partition(":")[0]
    command = [without_surespan, "-m", "bentoml", "serve", built["tag"]]
    with serving(command, **there, SURESPAN_MODEL=full_bundle) as client:
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts, source="model")
        request = {"texts": ["TCK-7 is about quokka vortex"], "labels": ["TICKET", "PROJECT"]}
        [result] = client.post("/extract", json=request).json()["results"]
        assert [entity["text"] for entity in result["entities"]] == ["TCK-7", "quokka vortex"]
        assert client.get("/ui").status_code == 200

    assert "/hf" in yaml.safe_load((folder / "apis/openapi.yaml").read_text())["paths"]
    assert "BENTOML_DO_NOT_TRACK" in (folder / "env/docker/Dockerfile").read_text()
    needs = folder / "env/python/requirements.txt"
    assert not re.search("://|surespan", needs.read_text())
    pip = ["pip", "install", "--dry-run", "--no-index", "-r", needs]
    assert "Would install" not in run_module(without_surespan, *pip, cwd=tmp_path).stdout


@pytest.mark.environments
def test_the_checkout_packs_a_folder_with_extras_and_rules(bundle, rules, tmp_path):
    settings = {"SURESPAN_MODEL": bundle, "SURESPAN_EXTRAS": "ja,webgpu", "SURESPAN_RULES": rules}
    run_module(sys.executable, "bentoml", "build", cwd=ROOT, BENTOML_HOME=tmp_path, **settings)
    [folder] = tmp_path.glob("bentos/surespan/*/")
    needs = (folder / "env/python/requirements.txt").read_text()
    assert all(f"\n{name}==" in needs for name in ("fugashi", "onnxruntime-ep-webgpu"))
    assert "libvulkan1" in (folder / "env/docker/Dockerfile").read_text()
    assert "Quokka Vortex" in (folder / "src/surespan-rules.json").read_text()
    assert (folder / "src/surespan/serving/service.py").is_file()
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    [stored] = tmp_path.glob("models/surespan/*/")
    assert read_manifest(stored) == read_manifest(bundle)


@pytest.mark.environments
def test_the_checkout_does_not_pack_a_run(run, tmp_path):
    settings = {"BENTOML_HOME": tmp_path, "SURESPAN_MODEL": run}
    done = run_module(sys.executable, "bentoml", "build", cwd=ROOT, code=1, **settings)
    said = done.stdout + done.stderr
    assert ("is not a bundle" in said, "Traceback" in said) == (True, False), said


def test_bad_input_is_refused_before_anything_is_stored(bundle, run, rules, cli):
    store = Path(os.environ["BENTOML_HOME"], "models")
    before = set(store.glob("surespan-packed/*"))
    typo = rules.with_name("typo.yaml")
    typo.write_text("never: [{label: PRE, terms: [Bill]}]")
    (rules.parent / "lists" / "projects.txt").unlink()
    for arguments, message in [
        ([run], "is not a bundle"),
        ([bundle, "--name", "My NER"], "not a BentoML bento name"),
        ([bundle, "--extras", "train"], "Choose from gpu, webgpu, ja"),
        ([bundle, "--rules", rules], "projects.txt does not exist"),
        ([bundle, "--rules", typo], "has the label 'PRE'"),
    ]:
        done = cli("build", *arguments)
        assert (done.code, message in done.err) == (2, True), done.err
    assert set(store.glob("surespan-packed/*")) == before


def test_a_bento_asks_for_the_installed_versions_and_no_torch():
    needs = serving_requirements(["gpu", "ja"])
    named = {Requirement(need).name: need for need in needs}
    assert {named["numpy"], named["bentoml"], named["fugashi"]} <= set(CONSTRAINTS)
    assert named["onnxruntime-gpu"].startswith("onnxruntime-gpu[cuda,cudnn]")
    assert "sys_platform" in named["onnxruntime"]
    assert not {"torch", "transformers", "surespan"} & set(named)
    assert not any("extra" in need for need in needs)
    with pytest.raises(InputError, match="the extra 'train' is unknown"):
        serving_requirements(["train"])


def test_a_gpu_bento_has_the_images_nvidia_pins_where_cuda_runs():
    def nvidia(extras, machine):
        pins = []
        for line in serving_requirements(extras):
            need = Requirement(line)
            platform = {"sys_platform": "linux", "platform_machine": machine}
            if need.name.startswith("nvidia-") and need.marker.evaluate(platform):
                pins.append(f"{need.name}{need.specifier}")
        return pins

    tested = [line for line in CONSTRAINTS if line.startswith("nvidia-")]
    assert nvidia(["gpu"], "x86_64") == list(NVIDIA_PINS) == tested
    assert nvidia(["gpu"], "aarch64") == nvidia([], "x86_64") == []


@pytest.mark.parametrize(
    ("segmenter", "added"),
    [
        ("mecab-unidic-lite/1", ["fugashi", "unidic-lite"]),
        ("mecab-ipadic/1", ["fugashi", "unidic-lite", "ipadic"]),
    ],
)
@pytest.mark.parametrize("extras", [[], ["ja"]], ids=str)
def test_a_bento_asks_once_for_the_mecab_of_its_model(segmenter, added, extras):
    base = serving_requirements([])
    needs = serving_requirements(extras, segmenter=segmenter)
    assert [Requirement(need).name for need in needs if need not in base] == added
