"""Corpora that are each silent on some labels, and have weights."""

import math
import random

import numpy as np
import pytest
import torch
import yaml

from surespan import Example, Extractor, InputError, Span
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.joining import join
from surespan.eval.evaluate import evaluate
from surespan.pipelines.compare import compare, read_plan
from surespan.pipelines.train import train
from surespan.pipelines.tune import read_search, tune
from surespan.training.augment import new_examples
from surespan.training.config import AugmentConfig, TrainConfig, read_config
from surespan.training.corpora import train_and_dev
from surespan.training.engine.updates import rows_of_pass
from surespan.training.losses import ChoiceLoss
from tests.support.labels import NAMES, examples, saved

QUICK = {"epochs": 3, "lr": 5e-3, "batch_size": 16, "calibration": "none"}


@pytest.fixture
def halves(tmp_path):
    first = saved(tmp_path / "first.jsonl", 100, marked=["PER", "LOC"])
    second = saved(tmp_path / "second.jsonl", 100, marked=["ORG", "ITEM"])
    return [str(first), str(second)]


def f1_of(run):
    test = Corpus("test", examples(40, seed="test"))
    return evaluate(Extractor.load(run, warn=False), test, resamples=2).overall.f1


@pytest.mark.parametrize(
    "loss",
    [
        ChoiceLoss(),
        ChoiceLoss(mom_lambda=0.3),
        ChoiceLoss(gamma=0.5, mom_lambda=0.6),
        ChoiceLoss(smoothing=0.2, gamma=2),
    ],
    ids=str,
)
def test_a_silent_class_is_summed_into_o(loss):
    torch.manual_seed(0)
    logits = (4 * torch.randn(2, 6, 5)).requires_grad_()
    gold = torch.tensor([[0, 1, 2, 0, -100, 0]] * 2)
    silent = torch.tensor([False, False, False, True, True])
    merged = torch.cat([logits[..., [0, 3, 4]].logsumexp(-1, keepdim=True), logits[..., 1:3]], -1)
    found, expected = loss(logits, gold, silent=silent), loss(merged, gold)
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    gradients = [torch.autograd.grad(value, logits)[0] for value in (found, expected)]
    assert torch.allclose(*gradients, atol=1e-5)


@pytest.mark.parametrize(
    "method",
    [
        {"loss": "mom", "augment": "mr=2,lwtr=1"},
        {"loss": "focal"},
        {"head": "mrc", "loss": "mom", "mom_base": "dice", "epochs": 8, "lr": 3e-3},
    ],
    ids=str,
)
def test_two_halves_teach_all_labels(halves, encoder, tmp_path, method):
    dev = [saved(tmp_path / "dev.jsonl", 20, marked=["PER"]), saved(tmp_path / "all.jsonl", 10)]
    settings = QUICK | method | {"train": halves, "dev": dev, "model": str(encoder)}
    manifest = train(TrainConfig(out=tmp_path / "run", **settings))
    assert manifest.labels == sorted(NAMES)
    # It would be about 0.6 if the names that dev.jsonl leaves unmarked counted as mistakes.
    assert manifest.training.best.dev_f1 > 0.85
    # And at most 0.67 if each half's unmarked names were taught as O.
    assert f1_of(tmp_path / "run") > 0.8
    assert manifest.data["train 2"] == read_corpus(halves[1]).fingerprint()


def test_the_held_out_file_remembers_what_each_text_is_silent_on(cli, halves, encoder, tmp_path):
    flags = ["--model", encoder, "--epochs", 3, "--lr", 5e-3, "--batch-size", 16]
    done = cli("train", "--train", halves[0], "--train", halves[1], "--out", tmp_path / "r", *flags)
    assert done.code == 0, done.err
    held_out = read_corpus(tmp_path / "r.held-out.jsonl")
    assert evaluate(Extractor.load(tmp_path / "r"), held_out, resamples=2).overall.precision == 1
    assert "dev 1" not in Extractor.load(tmp_path / "r").manifest.data
    renamed = held_out.relabelled(label_map={"PER": "person"})
    assert {"person", "LOC"} in map(renamed.scope_of, renamed.examples)


@pytest.mark.parametrize(("weights", "label"), [((4, 1), "PER"), ((0.25, 1), "LOC")])
def test_the_heavier_corpus_wins_a_dispute(encoder, tmp_path, weights, label):
    names = []
    for own, weight in zip(("PER", "LOC"), weights, strict=True):
        write_corpus([Example("to A", (Span(3, 4, own),))] * 24, tmp_path / f"{own}.jsonl")
        names.append(f"{tmp_path / own}.jsonl::labels=PER+LOC,weight={weight}")
    settings = {"train": names, "dev": names, "model": str(encoder), "out": tmp_path / "run"}
    manifest = train(TrainConfig(**QUICK | settings | {"batch_size": 4}))
    [[entity]] = Extractor.load(tmp_path / "run", warn=False).extract(["to A"])
    assert entity.label == label
    assert manifest.training.best.dev_f1 == pytest.approx(0.8)


@pytest.mark.parametrize("seed", range(30))
def test_a_pass_has_each_row_as_often_as_its_weight(seed):
    rng = random.Random(seed)
    weights = np.array([rng.choice([0.1, 0.3, 1, 2, 2.5]) for _ in range(rng.randint(1, 40))])
    seen = np.zeros(len(weights))
    for epoch in range(100):
        rows = rows_of_pass(weights, seed=seed, epoch=epoch)
        counts = np.bincount(rows, minlength=len(weights))
        assert len(rows) == math.ceil(weights.sum())
        assert (abs(counts - weights) < 1 + 1e-9).all()
        seen += counts
    # The total is rounded up, which is at most one more row in each pass.
    assert seen.sum() / 100 - weights.sum() < 1
    assert seen[weights >= 0.3].all()


def test_a_word_that_may_be_a_name_does_not_move_to_a_corpus_that_rules_that_out():
    first = Corpus("a", examples(60, seed=1, marked=["PER"]))
    second = Corpus("b", examples(60, seed=2, marked=["ORG"]))
    joined = join([first, second], ["PER", "ORG"])
    config = AugmentConfig(augment="lwtr,mr", augment_size=4)
    for example in new_examples(joined, config):
        [label] = joined.scope_of(example)
        names = [at for at, letter in enumerate(example.text) if letter in NAMES[label]]
        assert names == [span.start for span in example.entities]


def test_augmenters_get_their_shares():
    corpus = Corpus("data", examples(40, seed=0))
    new = new_examples(corpus, AugmentConfig(augment={"mr": 1, "case": 3}, augment_size=2))
    recased = [example.text.islower() or example.text.isupper() for example in new]
    assert recased == [False] * 10 + [True] * 30


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": ["{0}", "{0}"]}, "names .* twice"),
        ({"train": []}, "the list is empty"),
        ({"train": "{0}::weight=2"}, "only train corpus, so its weight has no effect"),
        ({"train": ["{0}::weight=0", "{1}"]}, "weight.* greater than 0"),
        ({"train": ["{0}::weight=nan", "{1}"]}, "weight"),
        ({"train": ["{0}::labels=PER+DRUG", "{1}"]}, "'DRUG' in labels=, and no training entity"),
        ({"train": ["{0}::label_map=PER=O+LOC=O", "{1}"]}, "has no entities.*::labels="),
        ({"train": "{0}", "dev": "{1}"}, "uses labels that .* does not have: 'ITEM', 'ORG'"),
        ({"train": "{0}", "augment": "mr=0"}, "'mr=0' needs a share above 0"),
    ],
    ids=str,
)
def test_a_bad_list_of_corpora_is_explained(halves, settings, message):
    def filled(value):
        return value.format(*halves) if isinstance(value, str) else list(map(filled, value))

    given = {key: filled(value) for key, value in settings.items()}
    with pytest.raises(InputError, match=message):
        train_and_dev(read_config(None, given | {"model": "m", "out": "o"}))


def test_documents_of_the_same_number_in_two_files_stay_apart():
    parts = [Corpus(name, [Example(name, (Span(0, 1, "PER"),), document="1")]) for name in "ab"]
    assert join(parts, ["PER"]).document_numbers().tolist() == [0, 1]


@pytest.mark.parametrize(("names", "joint"), [("ab", "a and b"), ("abcd", "a and 3 more corpora")])
def test_many_corpora_have_a_short_name_and_each_example_names_its_own(names, joint):
    parts = [Corpus(name, [Example(name, (Span(0, 1, "PER"),))]) for name in names]
    joined = join(parts, ["PER"])
    assert joined.name == joint
    assert joined.place(1).startswith("b, ")


def test_a_search_and_a_study_take_lists(halves, encoder, tmp_path):
    dev = [str(saved(tmp_path / "dev.jsonl", 10, marked=["PER"])), f"{halves[1]}::weight=2"]
    recipe = {"train": halves, "dev": dev, "model": str(encoder), "epochs": 2, "batch_size": 16}
    search = {"out": str(tmp_path / "search"), "tune": {"search": {"lr": [5e-3]}}}
    (tmp_path / "search.yaml").write_text(yaml.safe_dump(recipe | search))
    tuned = tune(*read_search(tmp_path / "search.yaml", {}))
    assert read_config(tmp_path / "search" / "best.yaml", {}).dev == tuned.config.dev
    with pytest.raises(InputError, match="another train_options"):
        tune(
            *read_search(tmp_path / "search.yaml", {"train": [f"{halves[0]}::weight=2", halves[1]]})
        )

    study = {
        "out": str(tmp_path / "study"),
        "lr": 5e-3,
        "seeds": 2,
        "tests": {"people": str(saved(tmp_path / "test.jsonl", 10, marked=["PER"]))},
        "methods": {"raw": None, "scaled": {"confidence": "temperature"}},
    }
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(recipe | study))
    results = compare(read_plan(tmp_path / "study.yaml"))
    assert [seed.tests["people"].f1 for seed in results.methods["raw"].seeds] == [1, 1]
