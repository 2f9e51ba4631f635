"""What training, tuning and studies may replace, and who may read what they leave."""

import shutil
from pathlib import Path

import pytest
import yaml

from surespan import InputError
from surespan.artifacts.folder import atomic_artifact, check_target, read_manifest
from surespan.artifacts.lineage import same_job, same_weights
from surespan.pipelines import train as training
from surespan.records import BaseCheckpoint
from tests.support import DEV, RELEASED, contents, mode, read_jsonl, tiny, write_jsonl

OLD_RUN = RELEASED / "tagger-run"


def test_train_replaces_only_an_earlier_result_of_the_same_job(small, cli, tmp_path, monkeypatch):
    out = Path(shutil.copytree(OLD_RUN, small["out"]))
    flags = ["train", "--model", small["model"], "--dev", small["dev"], "--out", out, "--epochs", 1]
    before = contents(out)
    with monkeypatch.context() as patch:
        patch.setattr(training, "with_defaults", lambda *_, **__: pytest.fail("training began"))
        refused = cli(*flags, "--train", small["train"])
    assert (refused.code, contents(out)) == (2, before)
    assert "another model" in refused.err

    assert cli(*flags, "--train", small["train"], "--overwrite").code == 0
    first = read_manifest(out)
    augmenters = ["--augment", "mr", "--augment", "lwtr"]
    assert cli(*flags, "--train", small["train"], "--seed", 1, *augmenters).code == 0
    assert read_manifest(out).weights_sha256 != first.weights_sha256
    assert read_manifest(out).training.config["augment"] == ["mr", "lwtr"]
    other = write_jsonl(tmp_path / "other.jsonl", read_jsonl(DEV)[:17])
    assert "--overwrite" in cli(*flags, "--train", other).err
    namesake = tiny.save_checkpoint(tmp_path / Path(small["model"]).name, tags=None, seed=1)
    flags[2] = namesake
    assert "--overwrite" in cli(*flags, "--train", small["train"]).err


def test_which_models_are_of_the_same_job():
    run = read_manifest(OLD_RUN).changed(base_model=BaseCheckpoint(name="org/a", revision="1"))
    again = run.changed(weights_sha256="other")
    assert same_job(again) & same_job(run)
    assert not same_weights(again) & same_job(run)
    other = BaseCheckpoint(name="org/b", revision="1")
    assert not same_job(again.changed(base_model=other)) & same_job(run)
    # Two checkpoints whose folders have one name are not one job.
    assert not same_job(again.changed(data={})) & same_job(run.changed(data={}))
    cascade = read_manifest(RELEASED.with_name("v2") / "cascade-run")
    assert not same_job(cascade.last_stage_alone()) & same_job(cascade)


@pytest.mark.parametrize("old", ["tagger-bundle", "mrc-run", "encoder"])
def test_overwrite_replaces_any_model_and_deletes_nothing_else(copy, old):
    folder, replaces = copy(RELEASED / old), same_weights(read_manifest(OLD_RUN))
    with pytest.raises(InputError, match="--overwrite"):
        check_target(folder, "run", replaces=replaces)
    check_target(folder, "run", replaces=replaces, overwrite=True)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"would delete .*notes\.txt"):
        check_target(folder, "run", replaces=replaces, overwrite=True)


def test_a_config_with_no_weights_is_no_model(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(InputError, match=r"would delete .*config\.json"):
        check_target(tmp_path, "run", overwrite=True)


def test_a_model_that_arrives_during_the_work_is_kept(tmp_path):
    out, replaces = tmp_path / "out", same_weights(read_manifest(OLD_RUN))
    with (
        pytest.raises(InputError, match="another model"),
        atomic_artifact(out, "run", replaces=replaces),
    ):
        shutil.copytree(RELEASED / "mrc-run", out)
    assert read_manifest(out).head == "mrc"


def test_the_held_out_text_is_as_private_as_its_corpus(small, train_small, tmp_path):
    Path(small["train"]).chmod(0o600)
    train_small(dev=None)
    assert mode(tmp_path / "run.held-out.jsonl") == 0o600


@pytest.mark.parametrize("name", ["best.yaml", "trials.json"])
def test_tune_keeps_a_file_that_no_search_wrote(small, cli, tmp_path, name):
    (recipe := tmp_path / "recipe.yaml").write_text(yaml.safe_dump(small))
    (tmp_path / name).write_text("[1]")
    refused = cli("tune", recipe, "--out", tmp_path, "--trials", 1)
    assert (refused.code, (tmp_path / name).read_text()) == (2, "[1]")
    assert "--overwrite" in refused.err


@pytest.mark.parametrize(
    "twice",
    [
        ["tune", "recipe.yaml", "--trials", "5", "--set", "tune.trials=3"],
        ["tune", "recipe.yaml", "--trials", "5", "--set", "tune={trials: 3}"],
        ["train", "--lr", "1", "--set", "lr=2"],
        ["train", "--set", "batch_size=1", "--set", "batch-size=2"],
    ],
    ids=" ".join,
)
def test_a_setting_that_is_given_twice_is_refused(cli, twice):
    assert "Give each setting once" in cli(*twice).err
