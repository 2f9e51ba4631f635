"""The wheel alone, in an environment of its own, used from outside the checkout."""

import subprocess
import zipfile

import pytest

from surespan.artifacts.folder import read_manifest
from surespan.corpus import read_corpus
from tests.support import DEV, ROOT, read_jsonl
from tests.support.server import assert_answers_as, serving
from tests.support.verdicts import answer_all, suggested

pytestmark = pytest.mark.environments

BIN = ROOT / ".venv-base" / "bin"


def base(program, *arguments, cwd):
    return subprocess.run([BIN / program, *arguments], cwd=cwd, capture_output=True, text=True)


def with_eval(program, *arguments, cwd):
    command = [ROOT / ".venv-eval" / "bin" / program, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_wheel_holds_every_module_and_installs_only_surespan():
    [wheel] = (ROOT / "dist").glob("*.whl")
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    expected = {"surespan/py.typed", "surespan/eval/report/report.html"}
    expected |= {f"surespan/serving/http/{page}.html" for page in ("ui", "docs")}
    expected.add("surespan/review/review.html")
    template = (ROOT / "surespan/artifacts/builtin").glob("[!_]*/*")
    expected |= {path.relative_to(ROOT).as_posix() for path in template}
    for folder in ("surespan", "training", "export", "eval", "serving"):
        for path in (ROOT / folder).rglob("*.py"):
            expected.add("surespan/" + path.relative_to(ROOT).as_posix().removeprefix("surespan/"))
    assert packed == expected


@pytest.mark.parametrize("module", ["torch", "transformers", "sklearn", "matplotlib", "optuna"])
def test_the_heavy_libraries_are_absent(module, tmp_path):
    assert "ModuleNotFoundError" in base("python", "-c", f"import {module}", cwd=tmp_path).stderr


def test_it_serves(bundle, on_pytorch):
    with serving([BIN / "surespan", "serve", bundle.name], cwd=bundle.parent) as client:
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts)


def test_it_builds_the_default_model_and_then_needs_no_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("SURESPAN_CACHE", str(tmp_path))
    first = base("surespan", "extract", "Maria Keller joined Siemens.", cwd=tmp_path)
    assert first.stdout.split()[:3] == ["Maria", "Keller", "PER"], first.stderr
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "empty"))
    second = base("surespan", "extract", "Maria Keller joined Siemens.", cwd=tmp_path)
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_it_predicts(bundle, on_onnx, tmp_path):
    assert base("surespan", "predict", bundle, DEV, "--out", "out", cwd=tmp_path).returncode == 0
    assert [record["model"] for record in read_jsonl(tmp_path / "out")] == [on_onnx.model_id] * 100


def test_other_commands_name_their_extra(run, bundle, tmp_path):
    for extra, *arguments in [
        ("train", "train", "--train", DEV, "--dev", DEV, "--model", run, "--out", "x"),
        ("train", "export", run, "--data", DEV, "--out", "x"),
        ("train", "parity", run, bundle, "--data", DEV),
        ("train", "predict", run, DEV, "--out", "x"),
        ("eval", "evaluate", bundle, "--data", DEV),
        ("eval", "calibrate", bundle, "--data", DEV, "--out", "x"),
    ]:
        result = base("surespan", *arguments, cwd=tmp_path)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert f"[{extra}] extra" in result.stderr


def test_it_checks_reviews_and_calibrates_to_the_verdicts(bundle, tmp_path):
    """The README's path from a user's text to a model that is calibrated on it."""

    def said(*arguments):
        result = base("surespan", *arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return result.stdout

    review = [*suggested(said("check", bundle, DEV)), "--no-page"]
    said(*review)
    answer_all(tmp_path / "verdicts.jsonl", lambda number: number % 10 > 0)
    calibrate = suggested(said(*review))
    assert calibrate[:4] == ["calibrate", str(bundle), "--verdicts", "verdicts.jsonl"]
    assert "90.0% are yes" in said(*calibrate, "--target-precision", "0.7")
    assert read_manifest(tmp_path / calibrate[-1]).calibration.threshold.target_precision == 0.7


def test_it_applies_a_preset_that_the_eval_extra_fitted_to_labels(bundle, tmp_path):
    fit = ["--data", DEV, "--method", "temperature", "--save-preset", "preset.json", "--out", "fit"]
    result = with_eval("surespan", "calibrate", bundle, *fit, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    copy = ["--preset", "preset.json", "--out", "copy"]
    result = base("surespan", "calibrate", bundle, *copy, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    fitted = read_manifest(tmp_path / "fit").calibration
    assert fitted != read_manifest(bundle).calibration
    assert read_manifest(tmp_path / "copy").calibration == fitted


def test_the_eval_extra_reports_without_torch(bundle, tmp_path):
    assert with_eval("python", "-c", "import torch", cwd=tmp_path).returncode == 1
    evaluate = ["evaluate", bundle, "--data", DEV, "--report", "report.html"]
    assert with_eval("surespan", *evaluate, cwd=tmp_path).returncode == 0
    assert "Reliability" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_installs_from_a_git_url_and_serves(bundle, on_pytorch, without_surespan, tmp_path):
    install = [without_surespan, "-m", "pip", "install", "--quiet", f"git+{ROOT.as_uri()}"]
    subprocess.run(install, cwd=tmp_path, check=True)
    with serving([without_surespan.with_name("surespan"), "serve", bundle], cwd=tmp_path) as client:
        assert_answers_as(client, on_pytorch, read_corpus(DEV).texts)
        assert client.get("/ui").status_code == 200
