import json
import sys

import numpy as np
import pytest
import torch

from surespan import Extractor, InputError
from surespan.corpus import Corpus, write_corpus
from surespan.eval.evaluate import evaluate
from surespan.export import limits
from surespan.heads import mrc as outputs
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from surespan.training.objective import pair_logits
from surespan.training.rows import make_rows
from tests.support import edit_json, spans
from tests.support.nested import NESTED, marked
from tests.support.server import serving

TEXTS = [example.text for example in NESTED]
GOLD = [list(example.entities) for example in NESTED]


def overfit(folder, encoder, **method):
    write_corpus(NESTED, data := folder / "nested.jsonl")
    paths = {"train": data, "dev": data, "model": str(encoder), "out": folder / "run"}
    # Bare names, as the tiny vocabulary would spell the default descriptions letter by letter.
    descriptions = {"LOC": "where", "ORG": "company", "PER": "who"}
    steps = {"epochs": 60, "patience": 60, "lr": 3e-3, "batch_size": 6}
    train(TrainConfig(**paths, head="mrc", descriptions=descriptions, **steps | method))
    return folder / "run"


@pytest.fixture(scope="module")
def mrc_run(tmp_path_factory, encoder):
    return overfit(tmp_path_factory.mktemp("mrc"), encoder, loss="bce")


@pytest.mark.parametrize(
    "method", [{"loss": "focal"}, {"loss": "dice"}, {"loss": "mom", "mom_base": "dice"}], ids=str
)
def test_each_loss_overfits_nested_entities(tmp_path, encoder, method):
    assert spans(Extractor.load(overfit(tmp_path, encoder, **method)).extract(TEXTS)) == GOLD


def test_nested_entities_are_exported_gated_and_served(mrc_run, cli, tmp_path, monkeypatch):
    # These few sentences would be no evidence for fp16 and int8.
    enough = limits.evidence_check
    monkeypatch.setattr(limits, "evidence_check", lambda entities, _: enough(entities, 1))
    data, bundle = mrc_run.with_name("nested.jsonl"), tmp_path / "bundle"
    assert cli("export", mrc_run, "--data", data, "--out", bundle).code == 0
    assert cli("parity", mrc_run, bundle, "--data", data).code == 0
    assert "Add --no-peers" in cli("bench", bundle, "--data", data).err
    for precision in ("fp32", "fp16", "int8"):
        assert spans(Extractor.load(bundle, precision=precision).extract(TEXTS)) == GOLD
    with serving([sys.executable, "-m", "surespan", "serve", bundle], cwd=tmp_path) as client:
        results = client.post("/extract", json={"texts": TEXTS[:1]}).json()["results"]
    assert [(e["text"], e["label"]) for e in results[0]["entities"]] == [
        ("Bank of Kenya", "ORG"),
        ("Kenya", "LOC"),
    ]


def test_the_head_is_calibrated_like_the_tagger(mrc_run, cli, tmp_path):
    data, out = tmp_path / "varied.jsonl", tmp_path / "new"
    cli(
        "augment",
        mrc_run.with_name("nested.jsonl"),
        "--method",
        "lwtr",
        "--size",
        20,
        "--out",
        data,
    )
    assert cli("calibrate", mrc_run, "--data", data, "--out", out).code == 0
    assert Extractor.load(out).manifest.calibration.method == "span"
    report = ["--report", tmp_path / "report.html"]
    result = json.loads(cli("evaluate", out, "--data", data, "--json", *report).out)
    assert result["brier"] < result["uncalibrated"]["brier"]


def test_mc_dropout_works_with_it(mrc_run):
    result = evaluate(Extractor.load(mrc_run), Corpus("nested", NESTED), mc_dropout=5, resamples=9)
    assert result.overall.f1 > 0.9
    assert result.overall.brier != result.uncalibrated.scores().brier


def test_training_scores_a_pair_as_serving_does():
    logits = torch.randn(2, 9, len(outputs.OUTPUTS), generator=torch.Generator().manual_seed(0))
    first, last = np.triu_indices(9)
    found = pair_logits(logits, torch.tensor(1), torch.tensor(first), torch.tensor(last))
    np.testing.assert_allclose(
        found, outputs.pair_logits(logits[1].numpy(), first, last), atol=1e-5
    )


def test_a_long_sentence_teaches_every_word_once_for_each_label(mrc_run):
    rows, lost = make_rows(
        Extractor.load(mrc_run), Corpus("data", [marked("to " * 300 + "[ORG New York]")])
    )
    assert (sum(len(row.gold) for row in rows), lost) == (3 * 302, [])
    [row] = [row for row in rows if row.pairs]
    [(first, last)] = row.pairs
    assert (row.gold[first].tolist(), row.gold[last].tolist()) == ([1, 0], [0, 1])
    assert rows.index(row) == 2 * len(rows) // 3 - 1
    assert max(len(row.pieces) for row in rows) == 128


def test_a_run_that_is_trained_further_keeps_its_questions_and_window(
    train_small, mrc_run, tmp_path
):
    first = train_small(model=str(mrc_run), head="mrc", window=100, descriptions={"LOC": "place"})
    assert (first.descriptions["PER"], first.descriptions["LOC"]) == ("who", "place")
    second = train_small(model=str(tmp_path / "run"), head="mrc", out=tmp_path / "again")
    assert (second.descriptions, second.window.size) == (first.descriptions, 100)


def test_descriptions_have_defaults_and_are_part_of_the_model(train_small, tmp_path):
    manifest = train_small(head="mrc", descriptions={"MISC": "the rest"})
    assert manifest.descriptions["MISC"] == "the rest"
    assert manifest.descriptions["PER"] == "person: names of people"
    other = manifest.changed(descriptions={**manifest.descriptions, "MISC": "other"})
    assert other.model_id("fp32") != manifest.model_id("fp32")
    edit_json(tmp_path / "run" / "surespan.json", lambda m: m["descriptions"].pop("PER"))
    with pytest.raises(InputError, match="not those that have descriptions"):
        Extractor.load(tmp_path / "run")


@pytest.mark.parametrize(
    ("descriptions", "message"),
    [
        ({"PERSON": "who"}, "has 'PERSON', and the training data has no such label"),
        ({"PER": " "}, "description of PER has 0 pieces"),
        ({"PER": "to " * 70}, "has 70 pieces, and a window of 128 takes 1 to 62"),
        ({"PER": "Ж", "LOC": "Щ"}, "descriptions of LOC and PER are the same to this tokenizer"),
    ],
)
def test_descriptions_that_cannot_work_are_refused(train_small, descriptions, message):
    with pytest.raises(InputError, match=message):
        train_small(head="mrc", descriptions=descriptions)
