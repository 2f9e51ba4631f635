import pytest
import torch
import transformers

from surespan import Example, Extractor, InputError, Span
from surespan.corpus import read_corpus
from surespan.eval.evaluate import evaluate
from surespan.pipelines.train import train
from surespan.tagger.head import IGNORED
from surespan.training import trainer
from surespan.training.callbacks import BestEpoch
from surespan.training.config import TrainConfig, read_config
from surespan.training.rows import make_rows
from tests.support import DEV, ROOT, read_jsonl, tiny, write_jsonl


@pytest.fixture
def train_small(tmp_path, encoder):
    data = write_jsonl(tmp_path / "small.jsonl", read_jsonl(DEV)[:16])

    def train_with(**settings):
        defaults = {"model": str(encoder), "epochs": 1, "lr": 5e-3, "batch_size": 4}
        return train(TrainConfig(train=data, dev=data, out=tmp_path / "run", **defaults | settings))

    return train_with


@pytest.mark.parametrize("loss", ["ce", "mom"])
def test_a_tiny_corpus_is_overfitted_saved_and_reloaded(train_small, tmp_path, loss):
    train_small(loss=loss, epochs=30, patience=30)
    result = evaluate(Extractor.load(tmp_path / "run"), read_corpus(tmp_path / "small.jsonl"))
    assert result.overall.f1 == 1


@pytest.mark.parametrize("architecture", list(tiny.ARCHITECTURES)[1:])
def test_each_architecture_learns(train_small, tmp_path, architecture):
    base = tiny.save_checkpoint(tmp_path / "base", architecture, tags=None)
    manifest = train_small(model=str(base), epochs=15, patience=15)
    result = evaluate(Extractor.load(tmp_path / "run"), read_corpus(tmp_path / "small.jsonl"))
    assert result.overall.f1 == max(epoch.dev_f1 for epoch in manifest.training.epochs) > 0.5


def test_the_seed_the_loss_and_the_augmenter_decide_the_weights(train_small):
    variants = [{}, {"seed": 1}, {"loss": "mom"}, {"augment": "mr"}]
    hashes = [train_small(**variant).weights_sha256 for variant in variants]
    assert len(set(hashes)) == len(variants)
    assert train_small().weights_sha256 == hashes[0]


def test_the_best_epoch_is_kept_and_training_stops_early(train_small, monkeypatch):
    f1s, hashes = iter([0, 0, 0, 0.5, 0.8, 0.7, 0.6, 0.9]), []

    def scripted(model, _, patience):
        def dev_f1():
            hashes.append(trainer.pytorch.weights_sha256(model))
            return next(f1s)

        return BestEpoch(model, dev_f1, patience=patience)

    monkeypatch.setattr(trainer, "BestEpoch", scripted)
    manifest = train_small(epochs=8, patience=2)
    assert (len(manifest.training.epochs), manifest.training.best_epoch) == (7, 5)
    assert manifest.weights_sha256 == hashes[4] != hashes[6]


def test_a_checkpoint_with_other_tags_gets_a_new_head(train_small, tmp_path):
    base = tiny.save_checkpoint(tmp_path / "base", tags=["O", "B-DRUG", "I-DRUG"])
    assert train_small(model=str(base)).labels == ["LOC", "MISC", "ORG", "PER"]


def test_divergence_is_an_error_and_writes_nothing(train_small, tmp_path):
    with pytest.raises(InputError, match="diverged in epoch 1"):
        train_small(lr=1e30)
    assert not (tmp_path / "run").exists()


def test_a_long_sentence_teaches_every_word_once(on_pytorch):
    text = "to " * 500 + "Rio"
    rows, lost = make_rows(on_pytorch, [Example(text, (Span(1500, 1503, "LOC"),))])
    tags = [tag for row in rows for tag in row["labels"] if tag != IGNORED]
    assert (tags, lost) == ([0] * 500 + [tiny.TAGS.index("B-LOC")], [])
    assert max(len(row["input_ids"]) for row in rows) == 128


@pytest.mark.parametrize(
    ("device", "has_bf16", "mixed", "expected"),
    [
        ("cuda", True, True, (True, False)),
        ("cuda", False, True, (False, True)),
        ("cuda", True, False, (False, False)),
        ("cpu", True, True, (False, False)),
    ],
)
def test_mixed_precision_is_asked_for_on_a_gpu(monkeypatch, device, has_bf16, mixed, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: has_bf16)
    monkeypatch.setattr(trainer, "TrainingArguments", dict)
    paths = dict.fromkeys(["train", "dev", "model", "out"], "x")
    config = TrainConfig(**paths, lr=1, device=device, mixed_precision=mixed)
    arguments = trainer.training_arguments(config, "x")
    assert (arguments["bf16"], arguments["fp16"]) == expected


def test_a_run_is_a_normal_checkpoint_that_describes_itself(run, on_pytorch):
    assert transformers.pipeline("token-classification", model=str(run))("We flew to Lisbon.")
    manifest = on_pytorch.manifest
    assert (manifest.word_rule, manifest.calibration.method) == ("fine/1", "span")
    assert manifest.training.config["loss"] == "mom"
    assert manifest.data["dev"].sha256 == read_corpus(DEV).sha256()
    assert {path.suffix for path in run.iterdir()} == {".json", ".safetensors"}


def test_every_recipe_loads_and_flags_override_it():
    recipes = list((ROOT / "recipes").glob("*.yaml"))
    assert recipes
    for recipe in recipes:
        config = read_config(recipe, {"train": "a", "dev": "b", "out": "c", "model": None})
        assert (config.out.name, "/" in config.model) == ("c", True)
