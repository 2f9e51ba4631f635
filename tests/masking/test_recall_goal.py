import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from surespan import Extractor, GateError, Span
from surespan.calibration.recall import Evidence, cover_of, find_masking_threshold
from surespan.corpus import Corpus, read_corpus
from surespan.eval.masking import measure_masking, score_redactions
from surespan.rules import Rules
from surespan.rules.file import RulesFile
from surespan.spans import Example
from tests.support import DEV, TRAIN


def test_a_wrong_label_masks_and_half_a_name_leaks():
    text = "Ann Lee met Bo Quax and Cy Dorn in Ulm today"
    gold = [Span(0, 7, "PER"), Span(12, 19, "PER"), Span(24, 31, "PER"), Span(35, 38, "LOC")]
    masked = [Span(0, 7, "ORG"), Span(12, 14, "PER"), Span(24, 26, "PER"), Span(27, 34, "PER")]
    scores = score_redactions(Corpus("mail", [Example(text, tuple(gold))]), ["PER"], [masked])
    assert (scores.masked_share, scores.over_masking) == (2 / 3, 1 / 5)
    assert [(leak.text, leak.left) for leak in scores.leaks] == [("Bo Quax", "## Quax")]


def levels(documents, rng):
    """Fifteen mentions each. The names of some documents are all hard."""
    odds = rng.normal(3, 2, (documents, 15)) - rng.exponential(2, (documents, 1))
    return special.expit(odds)


def evidence(of_mentions, *, by_document=True):
    document = np.arange(of_mentions.size) // (15 if by_document else 1)
    return Evidence(of_mentions.ravel(), document, np.geomspace(1e-11, 1, 230))


def test_a_margin_is_taken_where_it_masks_few_more_words():
    of_words = np.repeat([1, 0.2, 0.05, 0], [10, 4, 4, 982])
    easy = Evidence(np.ones(500), np.arange(500), of_words)
    assert find_masking_threshold(easy, 0.9) == 0.056


@pytest.mark.parametrize(("size", "target"), [(40, 0.85), (150, 0.95)])
def test_the_goal_is_reached_as_often_as_claimed(size, target):
    rng = np.random.default_rng(0)
    population = levels(5000, rng)
    missed = {True: 0, False: 0}
    for _ in range(200):
        drawn = population[rng.integers(5000, size=size)]
        for by_document in missed:
            threshold = find_masking_threshold(evidence(drawn, by_document=by_document), target)
            missed[by_document] += (population >= threshold).mean() < target
    assert missed[True] <= 10 < missed[False]


def test_a_leak_never_helps_to_reach_a_goal():
    clustered = np.ones((40, 15))
    clustered[:4] = 0.5
    assert find_masking_threshold(evidence(clustered), 0.97) <= 0.5
    for leaks in (0, 1):
        clustered[-1, :leaks] = 0
        with pytest.raises(GateError):
            find_masking_threshold(evidence(clustered), 0.99)


def test_the_data_that_it_asks_for_is_enough():
    few = levels(12, np.random.default_rng(0))
    with pytest.raises(GateError, match=r"at least \d+ times as much") as refusal:
        find_masking_threshold(evidence(few), 0.99)
    times = int(str(refusal.value).split("at least ")[1].split()[0])
    assert 0 < find_masking_threshold(evidence(np.tile(few, (times, 1))), 0.99) < 1


def test_it_says_when_no_data_would_do():
    hopeless = levels(50, np.random.default_rng(0)) * (np.arange(15) > 0)
    with pytest.raises(GateError, match="More data would not help"):
        find_masking_threshold(evidence(hopeless), 0.98)


@pytest.mark.parametrize("threshold", [0.5, 0.05, 0.001])
def test_the_search_judges_what_redact_does(on_onnx, threshold):
    corpus = read_corpus(DEV)
    cover = cover_of(on_onnx, on_onnx.score(corpus.texts), corpus, ["PER"])
    mask = replace(on_onnx.redactor(["PER"], threshold=threshold), rules=Rules(RulesFile()))
    redacted = map(mask, corpus.texts, on_onnx.find(corpus.texts, mask.query))
    scores = score_redactions(corpus, ["PER"], [result.redactions for result in redacted])
    assert scores.masked_share == (cover.of_mentions >= threshold).mean()
    assert scores.over_masking == (cover.of_words >= threshold).mean()


def test_a_goal_is_stored_used_and_reported(cli, bundle, tmp_path):
    out, goal = tmp_path / "mine", ["--labels", "PER", "--target-recall"]
    refused = cli("calibrate", bundle, "--data", DEV, "--out", out, *goal, 0.999)
    assert (refused.code, out.exists()) == (1, False)
    assert "shows at most" in refused.err
    assert cli("calibrate", bundle, "--data", DEV, "--out", out, *goal, 98).code == 2

    result = cli("calibrate", bundle, "--data", DEV, "--out", out, *goal, 0.8)
    assert "of other words" in result.out
    assert "so the goal costs" in result.out
    stored = Extractor.load(out).manifest.masking
    report = tmp_path / "report.html"
    scores = json.loads(cli("evaluate", out, "--data", DEV, "--json", "--report", report).out)
    masking = scores["masking"]
    assert (masking["labels"], masking["threshold"]) == (["PER"], stored.threshold)
    assert 0.8 < masking["masked_share"] == 1 - len(masking["leaks"]) / masking["mentions"] < 1
    assert masking["leaks"][0]["text"] in report.read_text()

    again = cli("calibrate", out, "--data", TRAIN, "--out", tmp_path / "again")
    assert (again.code, "The model was trained on" in again.err) == (0, True)
    assert Extractor.load(tmp_path / "again").manifest.masking == stored


def test_the_scores_are_the_models_and_no_detector_adds_to_them(on_onnx):
    text = "is it in the 4539 1488 0343 6467"
    corpus = Corpus("card", [Example(text, (Span(13, len(text), "PER"),))])
    assert "4539" not in on_onnx.redact([text])[0].text
    scored = on_onnx.score([text])
    assert measure_masking(on_onnx, scored, corpus, ["PER"]).masked_share == 0
    assert cover_of(on_onnx, scored, corpus, ["PER"]).of_mentions[0] < 1
