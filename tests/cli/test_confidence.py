"""`calibrate` and `evaluate` on a user's own data."""

import json
import re
import sys

import pytest

from surespan import Extractor
from surespan.artifacts.folder import read_manifest
from surespan.confidence.features import mention_hash
from surespan.corpus import read_corpus
from surespan.serving.http.replies import model_reply
from surespan.serving.settings import Limits
from tests.support import DEV, ROOT, TRAIN, confidences, read_jsonl, spans, write_jsonl
from tests.support.server import serving

TEXTS = read_corpus(DEV).texts


@pytest.fixture
def figures(cli):
    return lambda model, data, *more: json.loads(
        cli("evaluate", model, "--data", data, "--json", *more).out
    )


@pytest.fixture
def renamed(tmp_path):
    """The dev set, labelled only for people and places, under other names."""
    names = {"PER": "person", "LOC": "place"}
    records = read_jsonl(DEV)
    for record in records:
        kept = [entity for entity in record["entities"] if entity["label"] in names]
        record["entities"] = [entity | {"label": names[entity["label"]]} for entity in kept]
    return write_jsonl(tmp_path / "renamed.jsonl", records)


SCOPE = ("--label-map", "person=PER, place=LOC", "--labels", "PER,LOC")


def test_labels_that_the_data_lacks_are_not_judged(figures, bundle, renamed):
    whole, part = figures(bundle, DEV), figures(bundle, renamed, *SCOPE)
    assert part["labels"] == {label: whole["labels"][label] for label in ("LOC", "PER")}
    assert part["predicted"] == sum(scores["predicted"] for scores in part["labels"].values())


def test_a_refit_on_some_labels_keeps_the_graph_and_passes_parity(
    cli, run, bundle, on_onnx, renamed, tmp_path
):
    out = tmp_path / "new"
    options = ("--method", "span", *SCOPE)
    assert cli("calibrate", bundle, "--data", renamed, "--out", out, *options).code == 0
    refitted = Extractor.load(out)
    old, new = (e.manifest.calibration.span.label_biases for e in (on_onnx, refitted))
    assert {label for label in new if new[label] != old[label]} == {"LOC", "PER"}
    assert refitted.manifest.files == on_onnx.manifest.files
    before, after = on_onnx.extract(TEXTS), refitted.extract(TEXTS)
    assert spans(after) == spans(before)
    assert confidences(after) != confidences(before)
    assert cli("parity", run, out, "--data", DEV).code == 0


def test_slices_add_up(figures, bundle, tmp_path):
    records = [record | {"lang": "ab"[at % 2]} for at, record in enumerate(read_jsonl(DEV))]
    del records[0]["lang"]
    result = figures(bundle, write_jsonl(tmp_path / "all", records), "--by", "lang")
    assert set(result["slices"]) == {"a", "b", "(none)"}
    assert sum(part["correct"] for part in result["slices"].values()) == result["correct"]
    alone = figures(bundle, write_jsonl(tmp_path / "b", records[1::2]))
    assert result["slices"]["b"] == pytest.approx({k: alone[k] for k in result["slices"]["b"]})
    low, high = result["intervals"]["f1"]
    assert low < result["f1"] < high


def test_a_goal_becomes_the_default_threshold_everywhere(cli, figures, bundle, tmp_path):
    out = tmp_path / "new"
    command = ("calibrate", bundle, "--data", DEV, "--out", out, "--target-precision")
    refused = cli(*command, 0.999)
    assert (refused.code, out.exists()) == (1, False)
    reachable = float(re.search(r"at most ([\d.]+) overall", refused.err)[1])

    result = cli(*command, reachable)
    assert (result.code, "and recall from" in result.out) == (0, True)
    assert "100 examples name no document" in result.err
    extractor = Extractor.load(out)
    [threshold] = set(extractor.thresholds().values())
    everything, kept = (confidences(extractor.extract(TEXTS, threshold=t)) for t in (0, None))
    assert kept == [value for value in everything if value >= threshold] != everything

    measured = figures(out, DEV)
    assert measured["predicted"] == len(everything)
    assert measured["at_threshold"]["predicted"] == len(kept)
    assert measured["at_threshold"]["precision"] >= reachable
    assert cli("predict", out, DEV, "--out", tmp_path / "found").code == 0
    assert sum(len(record["entities"]) for record in read_jsonl(tmp_path / "found")) == len(kept)
    with serving([sys.executable, "-m", "surespan", "serve", out], cwd=ROOT) as client:
        for options, expected in (({}, kept), ({"threshold": 0}, everything)):
            results = client.post("/extract", json={"texts": TEXTS, **options}).json()["results"]
            assert sum(len(result["entities"]) for result in results) == len(expected)

    again = cli("calibrate", out, "--data", DEV, "--out", out)
    assert "old thresholds are dropped" in again.err
    assert read_manifest(out).calibration.threshold is None


def test_a_goal_for_each_label(cli, bundle, tmp_path):
    out = tmp_path / "new"
    command = ("calibrate", bundle, "--data", DEV, "--out", out, "--per-label")
    refused = cli(*command, "--target-precision", 0.999)
    assert re.findall(r"for (\w+)", refused.err) == ["LOC", "MISC", "ORG", "PER"]
    for goal in (command, command[:-1]):
        assert cli(*goal, "--target-precision", 0.05, "--labels", "PER,LOC").code == 0
        assert set(Extractor.load(out).thresholds()) == {"LOC", "PER"}

    records = [record | {"document": at % 9} for at, record in enumerate(read_jsonl(DEV))]
    few = ("--data", write_jsonl(tmp_path / "few", records), "--target-precision", 0.05)
    assert "for LOC the model finds them in 9" in cli(*command[:2], *command[4:], *few).err


def test_seen_in_training_is_opt_in_hashed_and_kept_from_clients(cli, run, tmp_path):
    example = next(example for example in read_corpus(TRAIN).examples if example.entities)
    span = example.entities[0]
    mention = example.text[span.start : span.end]
    hashed = mention_hash(mention, span.label)
    assert hashed not in (run / "surespan.json").read_text()

    options = ("--method", "span", "--seen-in", TRAIN)
    result = cli("calibrate", run, "--data", DEV, "--out", tmp_path, *options)
    assert (result.code, "who is in its training data" in result.err) == (0, True)
    stored = (tmp_path / "surespan.json").read_text()
    assert (hashed in stored, mention in stored) == (True, False)
    extractor = Extractor.load(tmp_path)
    assert extractor.manifest.calibration.span.weights["seen_in_training"] > 0
    assert hashed not in json.dumps(model_reply(extractor, Limits()))
    calibration = extractor.manifest.calibration
    assert hashed not in calibration.without_mentions().model_dump_json()


def test_a_calibrated_checkpoint_keeps_its_word_rule(cli, checkpoint, tmp_path):
    assert cli("calibrate", checkpoint, "--data", DEV, "--out", tmp_path).err.count("F1 is") == 4
    assert "F1 is" not in cli("calibrate", tmp_path, "--data", TRAIN, "--out", tmp_path).err
