"""Exits that are trained with a model, and those that are added to a finished one."""

import json

import numpy as np
import pytest
import transformers

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.backends.base import Row
from surespan.backends.routing import doubts_of
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from surespan.pipelines.distill import distill
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from surespan.training.distill.config import DistillConfig
from surespan.training.exits import starting_exits, usual_exits
from surespan.training.start import Start
from tests.support import DEV, TRAIN

CORPUS = read_corpus(TRAIN)
SEEN = Corpus("seen", CORPUS.examples[:150])


def f1_at(run, effort):
    return evaluate(Extractor.load(run, effort=effort), SEEN, resamples=0).overall.f1


def test_each_head_learns_and_the_checkpoint_stays_a_plain_one(exits_run):
    assert min(f1_at(exits_run, "fast"), f1_at(exits_run, "best")) > 0.4
    _, report = transformers.AutoModelForTokenClassification.from_pretrained(
        exits_run, output_loading_info=True
    )
    assert not report["unexpected_keys"]


def test_a_rows_doubt_is_that_of_its_least_sure_word():
    """The second piece starts no word, and the last is padding."""
    logits = np.log([[[9, 1, 4], [1, 1, 1], [1, 3, 6], [1, 1, 1]]], dtype=np.float32)
    rows = [Row([5, 6, 7], positions=[0, 2])]
    found = [doubts_of(logits, rows, rule)[0] for rule in ("doubt/1", "words/1")]
    assert found == pytest.approx([2 / 3, 0.4])
    edges = np.log([[[9, 1 / 4, 1], [1, 1, 1], [1 / 19, 7, 1], [1, 1, 1]]], dtype=np.float32)
    assert doubts_of(edges, rows, "edges/1")[0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    "settings",
    [
        {"lora_rank": 8, "loss": "focal", "augment": "case", "lr": 1e-2},
        {"head": "mrc", "loss": "mom", "mom_base": "dice"},
    ],
    ids=["adapters", "mrc"],
)
def test_the_exit_learns_under_other_ways_of_training(encoder, tmp_path, monkeypatch, settings):
    first_weights = {}

    def recording(*arguments, **options):
        exits = starting_exits(*arguments, **options)
        first_weights.update({name: weight.clone() for name, weight in exits.state_dict().items()})
        return exits

    monkeypatch.setattr("surespan.training.trainer.starting_exits", recording)
    options = {"train": DEV, "dev": DEV, "model": str(encoder), "out": tmp_path / "run"}
    options |= {"exits": [1], "max_f1_loss": 100, "epochs": 1}
    manifest = train(TrainConfig(**options | settings), calibrated=False)
    assert (manifest.exits, manifest.routing.threshold) == ([1], None)
    assert manifest.routing.rule == ("edges/1" if "head" in settings else "words/1")
    stored = pytorch.last_stage(Extractor.load(tmp_path / "run", warn=False).backend).exits
    for name, weight in stored.state_dict().items():
        assert not weight.equal(first_weights[name]), name


def test_a_small_dev_set_lets_no_sentence_stop_early(encoder, tmp_path, caplog):
    options = {"train": DEV, "dev": DEV, "model": str(encoder), "out": tmp_path / "run"}
    manifest = train(TrainConfig(exits=1, epochs=1, **options), calibrated=False)
    assert manifest.routing.threshold == 0
    assert "No sentence stops early: the dev set has 269 entities" in caplog.text


def test_training_goes_on_from_the_exits_of_a_run(exits_run):
    start = Start.named(str(exits_run))
    model = pytorch.load_model(start.weights)
    kept = starting_exits(start, model, [1, 2], is_mrc=False)
    assert pytorch.weights_sha256(kept) == start.manifest.exits_sha256
    assert starting_exits(start, model, [2], is_mrc=False).layers == [2]


def test_how_layers_are_named():
    def exits(written):
        return TrainConfig(train="a", out="o", model="m", exits=written).exits

    assert list(map(exits, ["none", [], "5,3", 4])) == [None, None, (3, 5), (4,)]
    assert list(map(usual_exits, [12, 24, 2])) == [(4, 6, 8), (8, 12, 16), (1,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exits", "2"], "exits is [2], and the encoder has 2 layers"),
        (["--exits", "0"], "greater than 0"),
        (["--exits", "1,1"], "names 1 twice"),
        (["--set", "max_f1_loss=1"], "no effect without exits"),
    ],
)
def test_wrong_settings(cli, encoder, tmp_path, options, message):
    result = cli("train", "--model", encoder, "--train", DEV, "--out", tmp_path / "run", *options)
    assert (result.code, message in result.err) == (2, True), result.err


def test_added_exits_imitate_the_model_and_leave_its_answers(cli, run, on_pytorch, tmp_path):
    out = tmp_path / "run"
    options = ("--texts", TRAIN, "--dev", DEV, "--exits", "auto", "--set", "sentences=600")
    result = cli("distill", run, *options, "--set", "epochs=30", "--out", out)
    assert "to layer2 %" in result.out
    assert Extractor.load(out, effort="best").extract(SEEN.texts) == on_pytorch.extract(SEEN.texts)
    assert f1_at(out, "fast") > 0.6 * f1_at(out, "best")
    assert read_manifest(out).weights_sha256 == on_pytorch.manifest.weights_sha256
    assert "holds another model" in cli("calibrate", run, "--data", DEV, "--out", out).err


def test_new_exits_replace_a_runs_own(exits_run, tmp_path):
    config = DistillConfig(sentences=60, epochs=1)
    manifest = distill(exits_run, texts=DEV, exits=[2], config=config, out=tmp_path / "r").manifest
    assert manifest.exits == [2]
    best, before = (Extractor.load(run, effort="best") for run in (tmp_path / "r", exits_run))
    assert best.extract(SEEN.texts) == before.extract(SEEN.texts)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--exits", "1", "--train", TRAIN], "--train is for a student"),
        (["--exits", "first"], "Give layers, such as 4,6,8"),
        (["--exits", "-1"], "counted from 1"),
    ],
)
def test_wrong_options_for_adding_exits(cli, run, tmp_path, options, message):
    result = cli("distill", run, "--texts", TRAIN, "--out", tmp_path / "run", *options)
    assert (result.code, message in result.err) == (2, True), result.err


def test_exits_of_another_model_are_refused(exits_run, checkpoint):
    with pytest.raises(InputError, match="do not fit its model"):
        pytorch.Exits.load(locate(exits_run), pytorch.load_model(locate(checkpoint)), [1])


def test_mc_dropout_passes_the_exits_by(cli, exits_run):
    result = cli("evaluate", exits_run, "--data", DEV, "--mc-dropout", "--passes", 2, "--json")
    assert json.loads(result.out)["mc_dropout"] == 2


def test_training_on_from_a_model_says_that_its_exits_are_lost(exits_run, tmp_path, caplog):
    options = {"train": DEV, "dev": DEV, "model": str(exits_run), "epochs": 1, "steps_per_epoch": 1}
    manifest = train(TrainConfig(**options, out=tmp_path / "run"), calibrated=False)
    assert not manifest.exits
    assert "The new model has no exits" in caplog.text
