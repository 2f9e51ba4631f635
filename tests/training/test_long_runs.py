import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from surespan import InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.history import Epoch
from surespan.backends import pytorch
from surespan.corpus import read_corpus
from surespan.eval.bench.server import free_port
from surespan.io.files import sha256_of
from surespan.pipelines.train import train
from surespan.training import trainer
from surespan.training.config import TrainConfig
from surespan.training.engine.loop import Loop
from surespan.training.engine.updates import plan_updates
from surespan.training.identity import training_identity
from surespan.training.start import Start
from tests.support import TRAIN, edit_json, mode, tiny
from tests.support.pickles import Planted


class KilledError(Exception):
    pass


@pytest.fixture
def killed_at(train_small, monkeypatch):
    """Train until `steps` updates are done, saving after each."""

    def train_until(steps, **settings):
        step = Loop.training_step

        def dying(loop, *arguments):
            if loop.state.global_step == steps:
                raise KilledError
            return step(loop, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Loop, "training_step", dying)
            with pytest.raises(KilledError):
                train_small(checkpoint_minutes=0, **settings)

    return train_until


def kept(function):
    """The function's first result, for every call."""
    results = []

    def once(*arguments, **options):
        if not results:
            results.append(function(*arguments, **options))
        return results[0]

    return once


def recipe(folder, settings):
    (path := folder / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return path


def logged(run):
    """The values that TensorBoard would show, by name."""
    [folder] = run.with_name(f"{run.name}.training").glob("runs/*")
    events = EventAccumulator(str(folder)).Reload()
    return {tag: [event.value for event in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


@given(st.lists(st.integers(1, 99), max_size=300), st.integers(1, 9), st.integers(0, 9))
def test_an_epoch_has_each_row_once(lengths, size, epoch):
    updates = plan_updates(lengths, size, seed=0, epoch=epoch)
    assert sorted(row for update in updates for row in update) == list(range(len(lengths)))
    assert len(updates) == -(-len(lengths) // size)


def test_a_killed_process_resumes_to_the_same_weights(small, train_small, tmp_path, cli):
    settings = {"epochs": 12, "patience": 12, "augment": "mr", "loss": "mom"}
    unbroken = train_small(**settings, out=tmp_path / "unbroken")
    config = recipe(tmp_path, small | settings | {"checkpoint_minutes": 0})
    with subprocess.Popen([sys.executable, "-m", "surespan", "train", "--config", config]) as child:
        while child.poll() is None and not any(tmp_path.glob("run.training/checkpoint-[1-9]?")):
            time.sleep(0.005)
        child.kill()
    assert not (tmp_path / "run").exists()

    resumed = cli("train", "--config", config, "--resume", "--set", "checkpoint_minutes=5")
    assert "Resuming after step" in resumed.err
    assert read_manifest(tmp_path / "run") == unbroken
    assert not (tmp_path / "run.training").exists()


@pytest.mark.parametrize(
    "method", [{"accumulation": 2}, {"head": "mrc", "batch_size": 16}], ids=str
)
def test_it_resumes_from_within_an_epoch_and_from_its_end(train_small, killed_at, method):
    settings = {"epochs": 3, **method}
    unbroken = train_small(**settings)
    for steps in (2, 4, 5, 11):
        killed_at(steps, resume=True, **settings)
    assert train_small(resume=True, **settings) == unbroken


def test_the_best_epoch_and_the_new_examples_survive_a_kill(train_small, killed_at, monkeypatch):
    # Each epoch is worse than the one before.
    monkeypatch.setattr(trainer, "Epoch", lambda epoch, **_: Epoch(epoch=epoch, dev_f1=1 / epoch))
    settings = {"epochs": 9, "patience": 2, "augment": "lwtr"}
    unbroken = train_small(**settings)
    killed_at(14, **settings)
    monkeypatch.delattr(trainer, "new_examples")
    assert train_small(resume=True, **settings) == unbroken
    assert (unbroken.training.best_epoch, len(unbroken.training.epochs)) == (1, 3)


def test_short_epochs_and_self_training_resume_to_the_same_weights(
    train_small, killed_at, monkeypatch
):
    settings = {"epochs": 3, "steps_per_epoch": 3, "unlabelled": TRAIN}
    unbroken = train_small(**settings)
    with monkeypatch.context() as patch:
        # The first round saves no checkpoint, so the kill is for the second.
        patch.setattr(trainer, "_self_labelled", kept(trainer._self_labelled))
        train_small(**settings)
        killed_at(5, **settings)
    monkeypatch.delattr(trainer, "model_labelled")
    assert train_small(resume=True, **settings) == unbroken


def test_a_run_that_was_started_with_whole_passes_resumes_with_them(small, killed_at):
    killed_at(6, epochs=5)
    del small["epochs"]
    resumed = train(TrainConfig(**small, resume=True))
    assert resumed == train(TrainConfig(**small, epochs=5))


def test_an_unfinished_run_is_neither_overwritten_nor_mixed_up(train_small, killed_at, tmp_path):
    killed_at(2)
    with pytest.raises(InputError, match=r"holds an unfinished run\. Add --resume"):
        train_small()
    with pytest.raises(InputError, match=r"another lr \(0.005, now 0.001\)"):
        train_small(resume=True, lr=1e-3)
    other = tiny.save_checkpoint(tmp_path / "other", tags=None, seed=1)
    with pytest.raises(InputError, match="another model"):
        train_small(resume=True, model=str(other))
    # As a kill in the middle of saving leaves it.
    (tmp_path / "run.training" / "checkpoint-3").mkdir()
    assert train_small(resume=True) == train_small()


def test_resuming_runs_no_code_from_a_checkpoint(train_small, killed_at, tmp_path):
    killed_at(2)
    work, marker, planted = tmp_path / "run.training", tmp_path / "marker", tmp_path / "planted"
    torch.save(Planted(marker), planted)
    torch.load(planted, weights_only=False)
    marker.unlink()
    # Whoever can plant a file can also remove the hashes that would give it away.
    [checkpoint] = work.glob("checkpoint-*")
    (checkpoint / "hashes.json").unlink()
    sound = shutil.copytree(work, tmp_path / "sound")
    pickles = {path.name for path in checkpoint.iterdir() if path.suffix in (".pt", ".pth", ".bin")}
    others = {path.suffix for path in checkpoint.iterdir() if path.name not in pickles}
    assert others == {".json", ".safetensors"}

    for name in sorted(pickles - {"training_args.bin"} | {"pytorch_model.bin"}):
        shutil.copytree(sound, work, dirs_exist_ok=True)
        shutil.copyfile(planted, checkpoint / name)
        if name == "pytorch_model.bin":
            (checkpoint / "model.safetensors").unlink()
        with pytest.raises(InputError, match="no code in a checkpoint is ever run"):
            train_small(resume=True)
        (checkpoint / name).unlink()
    # These are not read at all: without fp16, the scaler is dropped.
    shutil.copytree(sound, work, dirs_exist_ok=True)
    for name in ("training_args.bin", "scaler.pt"):
        shutil.copyfile(planted, checkpoint / name)
    train_small(resume=True, mixed_precision=False)
    assert not marker.exists()


def test_a_checkpoint_keeps_its_text_from_other_users(killed_at, tmp_path):
    killed_at(1, augment="mr")
    [examples] = tmp_path.glob("run.training/checkpoint-*/new_examples.json")
    assert mode(examples) == 0o600


def test_another_tokenizer_or_word_list_is_another_run(small, encoder, copy, tmp_path):
    model, words, corpus = copy(encoder), tmp_path / "words.tab", read_corpus(small["train"])
    config = TrainConfig(**small | {"model": str(model), "augment": "sr", "wordnet": words})
    words.write_text("one")
    before = training_identity(config, Start.of(config), corpus, corpus)
    words.write_text("two")
    (model / "tokenizer.json").write_text("{}")
    after = training_identity(config, Start.of(config), corpus, corpus)
    assert {key for key in before if before[key] != after[key]} == {"model", "wordnet"}


def test_tied_or_transposed_weights_and_an_fp16_scaler_do_not_stop_a_resume(
    killed_at, tmp_path, monkeypatch
):
    load = pytorch.load_model

    def awkward(*arguments, **options):
        model = load(*arguments, **options)
        first, second = (layer.output.dense for layer in model.bert.encoder.layer)
        first.weight = second.weight = torch.nn.Parameter(first.weight.T.contiguous().T)
        return model

    monkeypatch.setattr(pytorch, "load_model", awkward)
    killed_at(2)
    torch.save({"scale": 2.0}, tmp_path / "run.training" / "checkpoint-2" / "scaler.pt")
    # Another kind of CPU draws the new head differently.
    monkeypatch.setattr(trainer, "set_seed", lambda _: torch.manual_seed(7))
    killed_at(4, resume=True)
    assert [path.name for path in (tmp_path / "run.training").iterdir()] == ["checkpoint-4"]


def test_an_fp16_checkpoint_stays_sound_once_its_scaler_is_dropped(
    train_small, killed_at, tmp_path, caplog
):
    caplog.set_level("INFO", "surespan")
    killed_at(2)
    checkpoint = tmp_path / "run.training" / "checkpoint-2"
    torch.save({"scale": 2.0}, scaler := checkpoint / "scaler.pt")
    edit_json(checkpoint / "hashes.json", lambda of: of.update({scaler.name: sha256_of(scaler)}))
    # This resume is killed before it saves a checkpoint.
    killed_at(2, resume=True)
    assert not scaler.exists()
    train_small(resume=True)
    assert caplog.text.count("Resuming after step 2") == 2


def test_divergence_names_the_checkpoint_that_stands_in_the_way(train_small):
    with pytest.raises(InputError, match=r"lower --lr .* first delete .*run\.training"):
        train_small(lr=1e30, checkpoint_minutes=0)


@pytest.fixture
def steady(tmp_path):
    """Settings without dropout, under which an epoch's last update has a single row."""
    rates = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    model = tiny.save_checkpoint(tmp_path / "steady", tags=None, **rates)
    return {"model": str(model), "lr": 1e-3, "loss": "mom", "report_to": "tensorboard"}


def assert_same_updates(first, second):
    """Adam hides a wrong scale from the weights, so the gradient's norm is compared too."""
    ours, theirs = logged(first), logged(second)
    for name in ("train/loss", "train/grad_norm"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-3)
    for a, b in zip(*(read_manifest(run).references for run in (first, second)), strict=True):
        np.testing.assert_allclose(a.logits, b.logits, atol=1e-3)


@pytest.mark.parametrize(
    "method",
    [
        {"mom_base": "weighted", "batch_size": 5, "epochs": 5},
        {"mom_base": "focal", "head": "mrc", "batch_size": 7, "epochs": 2},
    ],
    ids=str,
)
def test_accumulation_gives_the_updates_of_one_batch(train_small, steady, tmp_path, method):
    train_small(**steady, **method)
    train_small(**steady, **method, accumulation=3, out=tmp_path / "parts")
    assert_same_updates(tmp_path / "run", tmp_path / "parts")


def test_two_processes_give_the_updates_of_one(small, train_small, steady, tmp_path):
    settings = steady | {"batch_size": 5, "epochs": 5, "augment": "mr", "augment_size": 1.6}
    manifest = train_small(**settings, out=tmp_path / "alone")
    config = recipe(tmp_path, small | settings | {"accumulation": 2, "checkpoint_minutes": 0})
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*launcher, "-m", "surespan", "train", "--config", config, "--device", "cpu"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout.count("Wrote the run")) == (0, 1), done.stderr
    assert_same_updates(tmp_path / "alone", tmp_path / "run")
    f1s = [epoch.dev_f1 for epoch in manifest.training.epochs]
    assert [epoch.dev_f1 for epoch in read_manifest(tmp_path / "run").training.epochs] == f1s
    # The manifest has the kept epoch's F1 under its case and context rules, which come later.
    scores, kept = logged(tmp_path / "run")["eval/f1"], manifest.training.best_epoch - 1
    del scores[kept], f1s[kept]
    assert scores == pytest.approx(f1s)
