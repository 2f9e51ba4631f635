"""What `evaluate` concludes about the confidence, and what it says of an uncalibrated model."""

import json

import pytest

from surespan import Entity, Example, Span
from surespan.calibration.adjustment import Adjustment
from surespan.corpus import Corpus, read_corpus
from surespan.eval.conclusion import conclude
from surespan.eval.evaluate import evaluate
from surespan.eval.metrics import judge
from surespan.eval.report import render_report
from surespan.pipelines.calibrate import apply_preset, calibrate
from tests.support import DEV, TRAIN, read_jsonl, write_jsonl
from tests.support.pages import Page
from tests.support.verdicts import answer_all, suggested


@pytest.fixture
def dev(tmp_path):
    """As one document, which takes no resampling."""
    return write_jsonl(tmp_path / "dev.jsonl", [r | {"document": "one"} for r in read_jsonl(DEV)])


def text_of(report):
    return " ".join("".join(Page(report).texts).split())


def test_a_calibration_that_hurts_is_named_with_a_remedy_that_works(
    cli, bundle, on_onnx, dev, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    bold = Adjustment(1, 20, {}).applied_to(on_onnx.manifest.calibration)
    on_onnx.changed(calibration=bold).manifest.preset().write(tmp_path / "preset.json")
    apply_preset(bundle, preset="preset.json", out="bold")
    labels = ["--labels", "PER", "--labels", "LOC,ORG"]
    said = cli("evaluate", "bold", "--data", dev, *labels, "--report", "report.html").out
    for shown in (said, text_of((tmp_path / "report.html").read_text())):
        assert "The confidence does not hold on this data." in shown
        assert "Calibration makes it worse here: ECE is" in shown
        assert "surespan calibrate" in shown
    assert cli(*suggested(said)).code == 0
    mended = json.loads(cli("evaluate", "calibrated", "--data", dev, *labels, "--json").out)
    assert set(mended["labels"]) == {"PER", "LOC", "ORG"}
    assert mended["conclusion"] != "does not hold"
    assert "calibrated" not in mended


def test_a_gap_in_one_band_alone_is_called_a_part(on_onnx):
    claims = [0.95] * 1_000 + [0.3] * 100
    found = [Entity("", "PER", n, n + 1, claim) for n, claim in enumerate(claims)]
    gold = tuple(entity.span for entity in found[50:1_055])
    outcomes, corpus = judge([found], [gold]), Corpus("mail", [Example("", gold)])
    conclusion = conclude(outcomes, outcomes, corpus, on_onnx.manifest)
    assert conclusion.headline == "The confidence does not hold on part of this data."
    assert "under 0.5, the model claims that 30% are right, and 55% are" in conclusion.text


def test_training_data_is_never_offered_for_a_calibration(on_onnx):
    conclusion = evaluate(on_onnx, read_corpus(TRAIN), resamples=0).conclusion
    assert "trained on this very data" in conclusion.text
    assert conclusion.remedy is None


def test_every_command_says_that_a_model_is_uncalibrated(cli, bundle, dev, tmp_path):
    raw, report, verdicts = tmp_path / "raw", tmp_path / "report.html", tmp_path / "v.jsonl"
    calibrate(bundle, data=DEV, method="none", out=raw)
    said = cli("evaluate", raw, "--data", dev, "--report", report).out
    assert "before calibration" not in said
    review = ["review", raw, TRAIN, "--out", verdicts, "--no-page", "--count", 5]
    cli(*review)
    answer_all(verdicts, lambda _: True)
    for shown in (said, text_of(report.read_text()), cli("check", raw, DEV).out, cli(*review).out):
        assert "This model is uncalibrated" in shown
    for command in (["evaluate", raw, "--data", dev], ["check", raw, DEV]):
        assert json.loads(cli(*command, "--json").out)["calibrated"] is False


@pytest.mark.parametrize("name", ["found.jsonl", "found.csv"])
def test_predictions_are_not_taken_for_gold(cli, bundle, tmp_path, name):
    texts = write_jsonl(tmp_path / "in.jsonl", [{"text": t} for t in read_corpus(DEV).texts])
    assert cli("predict", bundle, texts, "--out", tmp_path / name).code == 0
    for command in (["evaluate"], ["calibrate", "--out", tmp_path / "new"]):
        result = cli(*command, bundle, "--data", tmp_path / name)
        assert (result.code, result.out) == (2, "")
        assert "`predict`'s own output" in result.err
    assert not (tmp_path / "new").exists()


def test_masking_is_shown_only_when_asked_for(cli, bundle, on_onnx, dev, tmp_path):
    result = evaluate(on_onnx, read_corpus(DEV), resamples=0)
    assert result.as_dict()["masking"]["mentions"] > 0
    assert "<h2>Masking" not in render_report(result)
    command, report = ["evaluate", bundle, "--data", dev], tmp_path / "report.html"
    assert "masking" not in cli(*command).out
    assert "masking threshold" in cli(*command, "--masking", "--report", report).out
    assert "<h2>Masking" in report.read_text()


def test_a_rise_in_ece_that_chance_explains_is_not_called_worse(on_onnx):
    def found(confidence, count):
        """Nine in ten are right, as 0.9 claims."""
        gold = [[Span(0, 1, "PER")] * (number % 10 > 0) for number in range(count)]
        return judge([[Entity("a", "PER", 0, 1, confidence)]] * count, gold)

    def said(count):
        corpus = Corpus("made up", [Example("a")] * count)
        return conclude(found(0.87, count), found(0.9, count), corpus, on_onnx.manifest).text

    assert "makes it worse" not in said(40)
    assert "makes it worse" in said(2000)
