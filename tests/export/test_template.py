"""The way of a built-in model, on a tiny RoBERTa: runs, an adapter, a template and a bundle."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import transformers
from safetensors.numpy import load_file, save_file

from surespan import InputError
from surespan.artifacts.adapter import ADAPTER, PARTS, TENSORS, Merged
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.artifacts.template import fill_template, merged_model
from surespan.backends import pytorch
from surespan.backends.loading import open_model
from surespan.export.bundle import write_draft
from surespan.export.factors import round_runs
from surespan.export.template import write_template
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import DEV, TRAIN, tiny

pytestmark = pytest.mark.xdist_group("template")
QUERY = "roberta.encoder.layer.0.attention.self.query.weight"
PRECISIONS = ["fp32", "fp16", "int8"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    made = SimpleNamespace(**{name: folder / name for name in ("rounded", "bundle", "template")})
    made.base = tiny.save_checkpoint(
        folder / "base", "roberta", tags=None, kind_of=transformers.AutoModelForMaskedLM
    )
    made.runs = [folder / f"rank-{rank}" for rank in (2, 3)]
    for run, rank in zip(made.runs, (2, 3), strict=True):
        settings = {"lora_rank": rank, "exits": [1], "epochs": 1, "lr": 1e-2}
        config = TrainConfig(train=TRAIN, dev=DEV, model=str(made.base), out=run, **settings)
        train(config, calibrated=False)
    made.template.mkdir()
    shares = dict(zip(made.runs, (0.5, 0.25), strict=True))
    round_runs(shares, made.base, made.template / ADAPTER, made.rounded, rank=5)
    made.bundle.mkdir()
    manifest = read_manifest(made.rounded)
    run = locate(made.rounded)
    write_draft(run, manifest, made.bundle, precisions=PRECISIONS, exporter="transformers")
    write_template(made.bundle, made.base, made.template)
    return made


def test_the_adapter_keeps_the_weighted_mean_of_the_runs_and_the_base(made):
    base = load_file(made.base / TENSORS)[QUERY]
    first, second = (load_file(run / TENSORS)[QUERY] for run in made.runs)
    mean = 0.5 * first + 0.25 * second + 0.25 * base
    rounded = load_file(made.rounded / TENSORS)[QUERY]
    assert 0 < np.linalg.norm(rounded - mean) < 0.02 * np.linalg.norm(mean - base)


def test_a_run_without_exits_gives_an_adapter_and_a_run_without_them(made, tmp_path):
    run, rounded = tmp_path / "run", tmp_path / "rounded"
    settings = {"lora_rank": 2, "epochs": 1, "lr": 1e-2}
    config = TrainConfig(train=TRAIN, dev=DEV, model=str(made.base), out=run, **settings)
    train(config, calibrated=False)
    round_runs({run: 1}, made.base, tmp_path / ADAPTER, rounded, rank=2)
    assert read_manifest(rounded).exits == []
    base, trained, kept = (load_file(each / TENSORS)[QUERY] for each in (made.base, run, rounded))
    assert 0 < np.linalg.norm(kept - trained) < 0.02 * np.linalg.norm(trained - base)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_filled_template_computes_what_export_wrote(made, tmp_path, precision):
    fill_template(made.template, made.base, tmp_path)
    exported, filled = (
        open_model(locate(folder), device="cpu", precision=precision)
        for folder in (made.bundle, tmp_path)
    )
    assert filled.manifest.model_id(precision) == exported.manifest.model_id(precision)
    assert filled.tokenizer.pieces("Halvorsen") == exported.tokenizer.pieces("Halvorsen")
    rows = [reference.pieces for reference in exported.manifest.references]
    for ours, theirs in zip(filled.backend.trace(rows), exported.backend.trace(rows), strict=True):
        assert len(ours.logits) == 2
        assert np.array_equal(ours.logits, theirs.logits)


def test_the_checkpoint_of_a_template_is_the_run_that_was_exported(made, tmp_path):
    merged_model(made.template, made.base).save(tmp_path)
    shutil.copy(made.bundle / "config.json", tmp_path)
    model = pytorch.load_model(locate(tmp_path))
    exits = pytorch.Exits.load(locate(tmp_path), model, [1])
    manifest = read_manifest(made.bundle)
    assert pytorch.weights_sha256(model) == manifest.weights_sha256
    assert pytorch.weights_sha256(exits) == manifest.exits_sha256


def test_a_merge_is_what_integers_give_at_the_largest_levels(tmp_path):
    rng = np.random.default_rng(0)
    up, down = (rng.choice([-127, 126, 127], shape).astype("i1") for shape in ((9, 999), (999, 7)))
    rows, columns, base = (rng.random(shape, dtype="f4") for shape in (9, 7, (9, 7)))
    save_file({"w": base}, tmp_path / TENSORS)
    parts = zip(PARTS, (up, down, rows, columns), strict=True)
    save_file({f"w{part}": array for part, array in parts}, tmp_path / ADAPTER)
    exact = (up.astype(int) @ down.astype(int)).astype("f4")
    merged = Merged(tmp_path / TENSORS, tmp_path / ADAPTER).tensor("w")
    assert np.array_equal(merged, exact * rows[:, None] * columns + base)


def test_a_run_without_adapters_is_refused(made, run, tmp_path):
    with pytest.raises(InputError, match="Train it with lora_rank"):
        round_runs({run: 1}, made.base, tmp_path / ADAPTER, tmp_path / "rounded", rank=4)
