import re
from pathlib import Path

import pytest
import torch
import transformers

from surespan import Example, Extractor, InputError, Span
from surespan.artifacts.history import Epoch
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.eval.evaluate import evaluate
from surespan.heads.base import IGNORED
from surespan.training import trainer
from surespan.training.engine import arguments
from surespan.training.engine.callbacks import BestEpoch
from surespan.training.engine.loop import Loop
from surespan.training.rows import make_rows
from tests.support import DEV, tiny
from tests.support.nested import NESTED


@pytest.mark.parametrize(
    "method",
    [
        {"loss": "ce"},
        {"loss": "focal", "focal_alpha": 0.6},
        {"loss": "weighted", "epochs": 60, "lr": 5e-3},
        {"loss": "mom", "mom_base": "focal", "smoothing": 0.1},
    ],
    ids=str,
)
def test_a_tiny_corpus_is_overfitted_saved_and_reloaded(train_small, tmp_path, method):
    train_small(**{"epochs": 25, "patience": 99, "lr": 1e-2} | method)
    result = evaluate(
        Extractor.load(tmp_path / "run"), read_corpus(tmp_path / "small.jsonl"), resamples=2
    )
    assert result.overall.f1 == 1


@pytest.mark.parametrize("architecture", list(tiny.ARCHITECTURES)[1:])
def test_each_architecture_learns(train_small, tmp_path, architecture):
    base = tiny.save_checkpoint(tmp_path / "base", architecture, tags=None)
    manifest = train_small(model=str(base), epochs=15, patience=15)
    result = evaluate(
        Extractor.load(tmp_path / "run"), read_corpus(tmp_path / "small.jsonl"), resamples=2
    )
    assert result.overall.f1 == max(epoch.dev_f1 for epoch in manifest.training.epochs) > 0.5


def test_the_seed_the_loss_and_the_augmenter_decide_the_weights(train_small):
    variants = [{}, {"seed": 1}, {"smoothing": 0.1}, {"augment": "mr"}, {"augment": "lwtr"}]
    variants += [{"loss": loss} for loss in ("mom", "focal", "weighted")]
    hashes = [train_small(**variant).weights_sha256 for variant in variants]
    assert len(set(hashes)) == len(variants)
    assert train_small().weights_sha256 == hashes[0]


def test_the_best_epoch_is_kept_and_training_stops_early(train_small, monkeypatch):
    f1s, hashes = iter([0, 0, 0, 0.5, 0.8, 0.7, 0.6, 0.9]), []

    def scripted(model, _, **options):
        def score(number):
            hashes.append(trainer.pytorch.weights_sha256(model))
            return Epoch(epoch=number, dev_f1=next(f1s))

        return BestEpoch(model, score, **options)

    monkeypatch.setattr(trainer, "BestEpoch", scripted)
    manifest = train_small(epochs=8, patience=2)
    assert (len(manifest.training.epochs), manifest.training.best_epoch) == (7, 5)
    assert manifest.weights_sha256 == hashes[4] != hashes[6]


def test_a_checkpoint_with_other_tags_gets_a_new_head(train_small, tmp_path):
    base = tiny.save_checkpoint(tmp_path / "base", tags=["O", "B-DRUG", "I-DRUG"])
    assert train_small(model=str(base), replace_labels=True).labels == ["LOC", "MISC", "ORG", "PER"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"lr": 1e30}, r"at step 2: training diverged, and the outputs overflow .* lower --lr"),
        ({"lr": 1e39}, r"at step 2: training diverged, and bert\S+ holds NaN or infinite values"),
        ({"lr": 1e39, "batch_size": 99}, "diverged in epoch 1"),
    ],
)
def test_divergence_stops_the_run_with_its_cause(train_small, tmp_path, settings, cause):
    with pytest.raises(InputError, match=cause):
        train_small(**settings)
    assert [path.name for path in tmp_path.iterdir()] == ["small.jsonl"]


def test_an_encoder_that_holds_a_nan_is_named_as_the_cause(train_small, encoder, copy):
    model = transformers.AutoModel.from_pretrained(encoder)
    model.embeddings.LayerNorm.bias.data[0] = float("nan")
    model.save_pretrained(broken := copy(encoder))
    with pytest.raises(InputError, match=r"step 1: the model's own bert.embeddings.LayerNorm.bias"):
        train_small(model=str(broken))


def test_a_run_of_one_step_learns_something(train_small):
    slow, fast = (train_small(batch_size=99, lr=lr).weights_sha256 for lr in (1e-3, 1e-2))
    assert slow != fast


def test_the_tagger_points_to_the_mrc_head_for_nested_entities(train_small, tmp_path, caplog):
    write_corpus(NESTED, data := tmp_path / "nested.jsonl")
    manifest = train_small(train=data, dev=data)
    assert manifest.training.inexpressible_entities == 6
    assert "6 entities overlap another" in caplog.text
    assert "--head mrc" in caplog.text


def test_a_long_sentence_teaches_every_word_once(on_pytorch):
    text = "to " * 500 + "Rio"
    rows, lost = make_rows(on_pytorch, Corpus("data", [Example(text, (Span(1500, 1503, "LOC"),))]))
    tags = [tag for row in rows for tag in row.gold[:, 0] if tag != IGNORED]
    assert (tags, lost) == ([0] * 500 + [tiny.TAGS.index("B-LOC")], [])
    assert max(len(row.pieces) for row in rows) == 128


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
    monkeypatch.setattr(arguments, "_OneGpuArguments", dict)
    schedule = {"epochs": 1, "lr": 1, "warmup": 0, "weight_decay": 0, "seed": 0}
    asked = arguments.training_arguments(
        Path("run"), **schedule, device=device, mixed_precision=mixed
    )
    assert (asked["bf16"], asked["fp16"]) == expected


def test_the_loop_overrides_no_private_method_of_trainer():
    overridden = {name for name in vars(Loop) if hasattr(transformers.Trainer, name)}
    assert "training_step" in overridden
    assert [name for name in overridden if re.match("_[a-z]", name)] == []


def test_a_run_is_a_normal_checkpoint_that_describes_itself(run, on_pytorch):
    assert transformers.pipeline("token-classification", model=str(run))("We flew to Lisbon.")
    manifest = on_pytorch.manifest
    assert (manifest.word_rule, manifest.calibration.method) == ("fine/3", "span")
    assert manifest.training.config["loss"] == "mom"
    assert manifest.data["dev"].sha256 == read_corpus(DEV).sha256()
    assert {path.suffix for path in run.iterdir()} == {".json", ".safetensors"}
