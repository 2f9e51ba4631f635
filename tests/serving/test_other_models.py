"""A model unlike the default in every way: an MRC head, MeCab, and labels in Japanese."""

import json
import os
import subprocess
import sys

import httpx
import pytest

from surespan import Extractor
from surespan.corpus import write_corpus
from surespan.pipelines.export import export
from surespan.pipelines.train import train
from surespan.rules.rule_set import DETECTORS
from surespan.serving.metrics import without_the_model
from surespan.training.config import TrainConfig
from tests.support import ROOT
from tests.support.nested import marked
from tests.support.server import assert_answers_as, metric_samples, serving, total
from tests.training.test_japanese import mecab_checkpoint

CORPUS = [
    marked("[人名 太郎]は[法人名 [地名 京都]大学]にいる。"),
    marked("[法人名 [地名 東京]大学]の[人名 山田]は[地名 京都]に行く。"),
    marked("[人名 山田]は[地名 東京]に行く。"),
]
TEXT = CORPUS[0].text
FOUND = [("太郎", "人名"), ("京都", "地名"), ("京都大学", "法人名")]
DESCRIPTIONS = {"人名": "山田", "地名": "大阪", "法人名": "会社"}


@pytest.fixture(scope="module")
def japanese(tmp_path_factory):
    folder = tmp_path_factory.mktemp("japanese")
    write_corpus(CORPUS, data := folder / "corpus.jsonl")
    model = str(mecab_checkpoint(folder / "encoder"))
    paths = {"train": data, "dev": data, "model": model, "out": folder / "run"}
    steps = {"epochs": 60, "patience": 60, "lr": 3e-3, "batch_size": 3}
    train(TrainConfig(**paths, head="mrc", loss="bce", descriptions=DESCRIPTIONS, **steps))
    export(folder / "run", data=data, out=folder / "bundle", precisions=["fp32"])
    return folder / "bundle"


@pytest.fixture(scope="module")
def bento(japanese, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    environment = {**os.environ, "BENTOML_HOME": str(home), "SURESPAN_MODEL": str(japanese)}
    subprocess.run(
        [sys.executable, "-m", "bentoml", "build"], cwd=ROOT, env=environment, check=True
    )
    [folder] = home.glob("bentos/surespan/*/")
    return folder


@pytest.fixture(scope="module")
def served(bento):
    """By the bento's path, as the manual has it, and with a key."""
    home = bento.parents[2]
    settings = {"BENTOML_HOME": home, "SURESPAN_API_KEY": "key"}
    with serving([sys.executable, "-m", "bentoml", "serve", bento], cwd=home, **settings) as client:
        client.headers["authorization"] = "Bearer key"
        yield client


def test_its_bento_asks_for_mecab_and_stores_it_once(bento):
    needs = (bento / "env/python/requirements.txt").read_text().splitlines()
    assert {"fugashi", "unidic-lite"} <= {need.partition("==")[0] for need in needs}
    assert len(list(bento.parents[2].glob("models/surespan/*/"))) == 1


def test_model_and_the_document_describe_it(served):
    reply = served.get("/model").json()
    assert (reply["head"], reply["scheme"], reply["descriptions"]) == ("mrc", None, DESCRIPTIONS)
    assert (reply["segmenter"], reply["labels"]) == ("mecab-unidic-lite/1", list(DESCRIPTIONS))
    schemas = served.get("/docs.json").json()["components"]["schemas"]
    # Three sentences are too few to fit a confidence to.
    assert reply.pop("calibrated") is False
    assert set(schemas["ModelReply"]["required"]) == set(reply)
    labels = schemas["ExtractRequest"]["properties"]["labels"]["anyOf"][0]["items"]["enum"]
    assert set(labels) == {*reply["labels"], *DETECTORS} <= set(reply["masked_labels"])


def test_both_routes_give_nested_entities_and_filter_by_label(served, japanese):
    assert_answers_as(served, Extractor.load(japanese), [example.text for example in CORPUS])
    found = served.post("/hf", json={"inputs": TEXT}).json()
    assert [(entity["word"], entity["entity_group"]) for entity in found] == FOUND
    request = {"inputs": TEXT, "parameters": {"ignore_labels": ["地名"]}}
    assert [e["word"] for e in served.post("/hf", json=request).json()] == ["太郎", "京都大学"]
    request = {"texts": [TEXT], "labels": ["地名", "法人名"], "offsets": "utf8"}
    [result] = served.post("/extract", json=request).json()["results"]
    assert [(e["start"], e["end"]) for e in result["entities"]] == [(9, 15), (9, 21)]


def test_mecab_takes_what_a_c_string_cannot_hold(served):
    texts = ["東\x00京\ud83dに\udc00", "\x00", "a\ud83db", "\u3000ﾞ\u2028゛"]
    reply = served.post("/extract", content=json.dumps({"texts": texts}))
    assert [list(result) for result in reply.json()["results"]] == [["entities"]] * len(texts)
    assert served.post("/hf", content=json.dumps({"inputs": texts})).status_code == 200


def test_metrics_count_its_labels_for_a_scraper_with_the_key(served):
    before = total(metric_samples(served), "surespan_entities_total", label="法人名")
    served.post("/extract", json={"texts": [TEXT]})
    assert total(metric_samples(served), "surespan_entities_total", label="法人名") == before + 1
    unkeyed = httpx.get(served.base_url.join("/metrics"), timeout=120, trust_env=False).text
    assert ("surespan_texts_total" in unkeyed, "名" in unkeyed) == (True, False)


def test_no_character_in_a_label_leaves_part_of_a_hidden_series():
    exposition = 'surespan_entities_total{label="a\u2028b"} 1.0\nsurespan_texts_total 1.0\n'
    assert without_the_model(exposition).split("\n")[1:] == ["surespan_texts_total 1.0", ""]
