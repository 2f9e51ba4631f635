import json

import pytest

from surespan import Extractor
from surespan.artifacts.folder import read_manifest
from tests.support import DEV

METRICS = {"f1", "precision", "recall", "ece", "mce", "auprc", "brier"}


def test_train_reads_conll_and_a_recipe(cli, encoder, tmp_path):
    data = tmp_path / "train.txt"
    data.write_text("Ann B-PER\nLee I-PER\nleft O\n\nBo B-PER\nsaw O\nRio B-LOC\n")
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(f"model: {encoder}\nepochs: 9\nlr: 1e-3\nmom_lambda: 0.7\n")
    paths = ["--train", data, "--dev", data, "--out", tmp_path / "run", "--config", recipe]
    result = cli("train", *paths, "--loss", "mom", "--augment", "mr", "--epochs", 2, "--seed", 3)
    assert result.code == 0
    assert result.out.startswith("Wrote the run")
    assert "Training: 100%" in result.err
    config = read_manifest(tmp_path / "run").training.config
    assert [config[key] for key in ("epochs", "lr", "mom_lambda", "seed")] == [2, 1e-3, 0.7, 3]


def test_evaluate_gives_the_same_figures_for_a_run_and_its_bundle(cli, run, bundle):
    first, second = (
        json.loads(cli("evaluate", m, "--data", DEV, "--json").out) for m in (run, bundle)
    )
    for name in METRICS:
        assert 0 < first[name] < 1
        assert second[name] == pytest.approx(first[name], abs=1e-4)
    assert set(first["labels"]["PER"]) >= METRICS
    last_row = cli("evaluate", bundle, "--data", DEV).out.splitlines()[5].split()
    assert last_row[:2] == ["all", f"{100 * first['f1']:.2f}"]


def test_a_preset_gives_a_checkpoint_the_fitted_calibration(cli, checkpoint, run, tmp_path):
    fitted, applied, preset = tmp_path / "fitted", tmp_path / "applied", tmp_path / "preset.json"
    fit = cli("calibrate", checkpoint, "--data", DEV, "--out", fitted, "--save-preset", preset)
    assert fit.code == 0
    assert cli("calibrate", checkpoint, "--preset", preset, "--out", applied).code == 0
    bare, *calibrated = (Extractor.load(model).model_id for model in (checkpoint, fitted, applied))
    assert bare != calibrated[0] == calibrated[1]

    refused = cli("calibrate", run, "--preset", preset, "--out", tmp_path / "other")
    assert (refused.code, "fitted to other weights" in refused.err) == (2, True)


def test_a_bundle_calibrated_in_place_is_a_bundle_that_passes_parity(cli, run, bundle, copy):
    folder = copy(bundle)
    (folder / ".DS_Store").touch()
    assert cli("calibrate", folder, "--data", DEV, "--out", folder, "--method", "none").code == 0
    old, new = read_manifest(bundle), read_manifest(folder)
    assert new.refitted_from == old.calibration != new.calibration
    assert new.model_id("fp32") != old.model_id("fp32")
    result = cli("parity", run, folder, "--data", DEV)
    assert (result.code, "the evidence is thin" in result.out) == (0, True)


def test_a_stored_bundle_opens_by_its_tag(cli, traced_run, on_onnx, tmp_path):
    options = ("--store", "tiny-ner", "--precision", "fp32")
    assert cli("export", traced_run, "--data", DEV, "--out", tmp_path, *options).code == 0
    stored = Extractor.load("tiny-ner:latest")
    assert (stored.manifest.kind, stored.model_id) == ("bundle", on_onnx.model_id)
