"""Adding a label to a model, and training adapters."""

import numpy as np
import pytest
import torch

from surespan import Extractor, InputError
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.calibration.kept import only_for, taken_over
from surespan.confidence import Calibration
from surespan.corpus import Corpus, read_corpus
from surespan.corpus.joining import join
from surespan.eval.evaluate import evaluate
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.export import export
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from surespan.training.self_training import model_labelled
from surespan.training.start import Start
from surespan.training.untrained import untrained
from tests.support import DEV, confidences, spans, tiny
from tests.support.labels import examples, saved

OLD = ["PER", "LOC", "ORG"]
QUICK = {"epochs": 3, "lr": 5e-3, "batch_size": 16}
OLD_TEXTS = Corpus("old", examples(30, seed="old", present=OLD)).texts


def first_model(folder, encoder, marked=OLD, **settings):
    data = saved(folder / "old.jsonl", 160, marked=marked)
    train(TrainConfig(train=data, model=str(encoder), out=folder / "run", **QUICK | settings))
    return folder / "run"


@pytest.fixture(scope="module")
def old_run(tmp_path_factory, encoder):
    """It has met the names of ITEM, as words outside any entity."""
    run = first_model(tmp_path_factory.mktemp("old"), encoder, steps_per_epoch=10)
    assert Extractor.load(run).manifest.is_calibrated
    return run


@pytest.fixture
def items(tmp_path):
    return saved(tmp_path / "items.jsonl", 100, marked=["ITEM"])


def f1_by_label(run):
    test = Corpus("test", examples(40, seed="test"))
    scores = evaluate(Extractor.load(run, warn=False), test, resamples=2).scores
    return {label: own.f1 for label, own in scores.labels.items()}


def test_a_label_is_added_and_the_others_are_kept(cli, old_run, items, tmp_path):
    done = cli("train", "--model", old_run, "--train", items, "--out", tmp_path / "run")
    assert done.code == 0, done.err
    training = Extractor.load(tmp_path / "run").manifest.training
    assert training.new_label_f1["ITEM"] > 0.9
    f1 = 100 * training.new_label_f1["ITEM"]
    assert f"ITEM is new, with a dev F1 of {f1:.2f}. It keeps LOC, ORG, PER" in done.out
    assert "agreement with the starting model is 100.00" in done.out
    perfect = {"ITEM": 1, "LOC": 1, "ORG": 1, "PER": 1}
    assert f1_by_label(tmp_path / "run") == pytest.approx(perfect, abs=0.1)
    old, new = (Extractor.load(run).extract(OLD_TEXTS) for run in (old_run, tmp_path / "run"))
    assert spans(new) == spans(old)
    assert np.abs(np.subtract(confidences(new), confidences(old))).mean() < 0.02

    # A later fit to the new label's data leaves the others' confidence as it is.
    more = saved(tmp_path / "more.jsonl", 60, marked=["ITEM"])
    for method in ("auto", "temperature"):
        fit = calibrate(tmp_path / "run", data=more, method=method, out=tmp_path / "again")
        assert confidences(fit.extractor.extract(OLD_TEXTS)) == confidences(new)
        assert fit.extractor.model_id != Extractor.load(tmp_path / "run").model_id
    assert list(evaluate(fit.extractor, read_corpus(more), resamples=2).scores.labels) == ["ITEM"]
    with pytest.raises(InputError, match="--seen-in would change the confidence of LOC, ORG, PER"):
        calibrate(tmp_path / "run", data=more, seen_in=items, out=tmp_path / "again")

    # And it grows again.
    renamed = f"{more}::label_map=ITEM=THING"
    settings = {"train": renamed, "model": str(tmp_path / "run"), "steps_per_epoch": 1}
    twice = train(TrainConfig(out=tmp_path / "twice", **settings))
    assert twice.calibration.span.outputs_read == {"LOC": 7, "ORG": 7, "PER": 7, "ITEM": 9}


def test_a_model_from_an_uncalibrated_one_does_not_claim_to_be_calibrated(checkpoint, items):
    settings = {"train": items, "model": str(checkpoint), "steps_per_epoch": 1}
    assert not train(TrainConfig(out=items.with_name("run"), **settings)).is_calibrated


def test_self_labelled_text_is_silent_on_the_taught_labels(old_run):
    model = Extractor.load(old_run)
    training = model.manifest.training.model_copy(update={"taught_labels": ["LOC", "ORG"]})
    labelled = Corpus(
        "", model_labelled(model.changed(training=training), OLD_TEXTS, progress=False)
    )
    assert set(labelled.labels) == {"PER"}
    assert labelled.ever_silent_on(OLD) == {"LOC", "ORG"}


def test_replace_labels_starts_a_new_head(cli, old_run, items, tmp_path):
    flags = ["--train", items, "--out", tmp_path / "run", "--epochs", 1, "--replace-labels"]
    done = cli("train", "--model", old_run, *flags)
    assert (done.code, "It keeps" in done.out) == (0, False)
    assert Extractor.load(tmp_path / "run").labels == ["ITEM"]


def test_a_corpus_may_mark_some_of_the_old_labels_too(old_run, tmp_path):
    data = saved(tmp_path / "data.jsonl", 100, marked=["ITEM", "PER"])
    manifest = train(TrainConfig(train=data, model=str(old_run), out=tmp_path / "run", lora_rank=4))
    assert manifest.training.taught_labels == ["LOC", "ORG"]
    assert min(f1_by_label(tmp_path / "run").values()) > 0.9


def test_an_mrc_run_keeps_its_head_and_its_labels(encoder, items, tmp_path):
    old = first_model(tmp_path, encoder, ["PER"], head="mrc", epochs=6, lr=3e-3)
    settings = {"train": items, "model": str(old), "out": tmp_path / "new"}
    with pytest.raises(InputError, match=r"has the mrc head.* add --replace-labels"):
        train(TrainConfig(**settings, head="tagger"))
    manifest = train(TrainConfig(**settings, lr=1e-3, steps_per_epoch=50, train_embeddings=True))
    assert manifest.head == "mrc"
    test = Corpus("test", examples(40, seed="test", marked=["PER", "ITEM"]))
    assert evaluate(Extractor.load(tmp_path / "new"), test, resamples=2).overall.f1 > 0.9


@pytest.mark.parametrize(
    ("architecture", "tags"),
    [
        ("bert", ["B-PER", "I-PER", "O"]),
        ("roberta", ["O", "PER", "LOC"]),
        ("distilbert", ["[PAD]", "O", "PER_B", "PER_I", "LOC_B", "LOC_I"]),
        ("modernbert", ["O", "B-PER", "I-PER", "L-PER", "U-PER"]),
        ("deberta-v3", ["O", "I-PER", "I-LOC", "B-LOC"]),
    ],
)
def test_before_any_update_a_tagger_of_any_scheme_answers_as_it_did(tmp_path, architecture, tags):
    folder = str(tiny.save_checkpoint(tmp_path, architecture, tags=tags))
    start = Start.named(folder)
    corpus = join([Corpus("items", examples(9, seed=0, marked=["ITEM"]))], start.labels)
    config = TrainConfig(train="a", model=folder, out="o")
    grown, model = untrained(start, corpus, config, torch.device("cpu"))
    old = Extractor.load(folder, warn=False)
    assert grown.labels == sorted([*old.labels, "ITEM"])
    for before, after in zip(old.score(OLD_TEXTS), grown.score(OLD_TEXTS), strict=True):
        assert np.allclose(before.logits[0], after.logits[0][:, : len(tags)], atol=1e-5)
    assert not any(map(grown.inexpressible, corpus.examples))
    trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
    assert not any("embeddings.word" in name or ".0." in name for name in trained)
    assert any(".1." in name for name in trained)


def test_a_fit_for_one_label_moves_no_other(run, on_pytorch, tmp_path):
    old = calibrate(run, data=DEV, out=tmp_path / "a", method="span").extractor.manifest.calibration
    span = old.span
    weights = {name: weight + 0.1 for name, weight in span.weights.items()}
    moved = span.model_copy(update={"bias": span.bias - 1, "weights": weights})
    new = old.model_copy(update={"span": moved})
    texts = ["Maria Keller joined Siemens in Munich.", "Ask Zainab about Oslo."]
    found = [
        [entity for text in on_pytorch.changed(calibration=one).extract(texts) for entity in text]
        for one in (old, new, only_for(["PER"], new, old))
    ]
    assert {entity.label == "PER" for entity in found[0]} == {True, False}
    for before, after, mixed in zip(*found, strict=True):
        expected = after if mixed.label == "PER" else before
        assert mixed.confidence == pytest.approx(expected.confidence, abs=1e-4)


def test_a_kept_label_reads_only_the_outputs_that_it_was_calibrated_on(on_pytorch):
    old = on_pytorch.changed(calibration=Calibration(method="temperature", temperature=2))
    tags = [*old.manifest.tags, "B-ITEM", "I-ITEM"]
    grown = old.changed(
        tags=tags,
        labels=sorted([*old.labels, "ITEM"]),
        calibration=taken_over(old.manifest, old.labels),
        references=[],
    )
    scored = old.score(["Maria Keller joined Siemens in Munich."])
    before = old.decode_all(scored)
    logits = scored[0].logits[0]
    scored[0].logits[0] = np.column_stack([logits, *[logits.max(axis=1) - 2] * 2])
    after = grown.decode_all(scored)
    assert spans(after) == spans(before)
    assert confidences(after) == pytest.approx(confidences(before), abs=1e-6)


def test_adapters_are_merged_into_a_plain_run(encoder, tmp_path):
    data = saved(tmp_path / "data.jsonl", 160)
    settings = QUICK | {"train": data, "model": str(encoder), "lora_rank": 2, "lr": 2e-2}
    manifest = train(TrainConfig(out=tmp_path / "run", **settings))
    assert manifest.training.config["lora_rank"] == 2
    assert manifest.training.best.dev_f1 > 0.9
    before = pytorch.load_model(locate(encoder), tags=manifest.tags).base_model
    after = dict(pytorch.load_model(locate(tmp_path / "run")).base_model.named_parameters())
    for name, weight in before.named_parameters():
        change = (after[name] - weight).detach()
        is_linear = weight.dim() == 2 and "embeddings" not in name
        rank = torch.linalg.matrix_rank(change.reshape(len(change), -1), atol=1e-5)
        assert rank == (2 if is_linear else 0), name
    held_out = tmp_path / "run.held-out.jsonl"
    bundle = export(tmp_path / "run", data=held_out, out=tmp_path / "bundle", precisions=["fp32"])
    assert bundle.parity["fp32"].passed
