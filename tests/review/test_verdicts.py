"""`surespan calibrate --verdicts`."""

import json
from random import Random

import numpy as np
import pytest

from surespan import Extractor, InputError
from surespan.calibration.adjustment import Adjustment, fit_adjustment
from surespan.calibration.verdicts import fit_verdicts
from surespan.confidence import Calibration
from surespan.corpus import read_corpus
from surespan.eval.metrics import calibration_errors
from surespan.pipelines.calibrate import apply_verdicts, calibrate
from surespan.pipelines.check import check
from surespan.pipelines.review import review
from surespan.review.answers import Answers
from surespan.review.drawing import draw_entities
from surespan.review.verdicts import read_verdicts, texts_in
from tests.support import DEV, RELEASED, TRAIN, confidences, read_jsonl, spans, write_jsonl
from tests.support.outcomes import count_rows
from tests.support.verdicts import answer_all, simulated

TEXTS = read_corpus(DEV).texts


@pytest.fixture
def verdicts(bundle, tmp_path):
    review(bundle, TRAIN, out=tmp_path / "verdicts.jsonl", page=False)
    return answer_all(tmp_path / "verdicts.jsonl", lambda number: number % 2 == 0)


def ece_after(count, **truth):
    rng = np.random.default_rng(0)
    rest = simulated(rng, 20_000, **truth)
    fits = [fit_adjustment(simulated(rng, count, **truth)).confidence(rest) for _ in range(20)]
    after = [calibration_errors(confidence, rest.correct)[0] for confidence in fits]
    return calibration_errors(rest.confidence, rest.correct)[0], np.mean(after)


@pytest.mark.parametrize("truth", [{"shift": -1}, {"slope": 0.4}, {"shift": 2}])
def test_two_hundred_answers_correct_a_calibration(truth):
    before, after = ece_after(200, **truth)
    assert before > 0.1
    assert after < before / 3


@pytest.mark.parametrize("count", [10, 50, 100])
def test_few_answers_do_little_harm_to_one_that_holds(count):
    before, after = ece_after(count)
    assert after - before < (0.015 if count == 100 else 0.05)


@pytest.mark.parametrize("kind", ["none", "temperature", "span/1", "span/2"])
def test_the_stored_calibration_is_the_adjusted_one(kind, on_onnx, bundle, tmp_path):
    if kind == "span/2":
        old = calibrate(bundle, data=DEV, method="span", out=tmp_path / "span").extractor
    elif kind == "span/1":
        preset = json.loads((RELEASED.parent / "default-preset-v1.json").read_text())
        old = on_onnx.changed(calibration=preset["calibration"])
    else:
        temperature = 1.7 if kind == "temperature" else 1
        old = on_onnx.changed(calibration=Calibration(method=kind, temperature=temperature))
    assert kind in (old.manifest.calibration.method, old.manifest.calibration.features)
    adjustment = Adjustment(0.7, -0.4, {"PER": 0.5, "ORG": -0.3})
    new = old.changed(calibration=adjustment.applied_to(old.manifest.calibration))
    before, after = old.extract(TEXTS, threshold=0), new.extract(TEXTS, threshold=0)
    labels = np.array([entity.label for entities in before for entity in entities])
    expected = adjustment.confidence(Answers(labels, np.array(confidences(before)), *[None] * 3))
    assert spans(after) == spans(before)
    assert confidences(after) == pytest.approx(expected, abs=1e-4)


def test_it_writes_a_bundle_that_knows_the_new_text(cli, bundle, run, on_onnx, tmp_path):
    texts = [f"omg {text} did u see my cat!! @bob" for text in read_corpus(TRAIN).texts]
    # Texts without an entity never reach the verdicts.
    texts += ["is it in the"] * 4_000
    source, file = (
        write_jsonl(tmp_path / "chat.jsonl", [{"text": t} for t in texts]),
        tmp_path / "v",
    )
    assert check(bundle, source).familiar is False
    review(bundle, source, out=file, page=False)
    answer_all(file, lambda number: number % 5 > 0)
    result = cli("calibrate", bundle, "--verdicts", file, "--out", tmp_path / "new")
    assert "a gain beyond the noise" in result.out
    found = Extractor.load(tmp_path / "new").extract(texts, threshold=0)
    assert spans(found) == spans(on_onnx.extract(texts, threshold=0))
    assert np.mean(confidences(found)) == pytest.approx(0.8, abs=0.1)
    assert check(tmp_path / "new", source).familiar is True
    assert cli("parity", run, tmp_path / "new", "--data", DEV).code == 0
    review(bundle, source, out=file, count=110, page=False)
    answer_all(file, lambda number: number % 5 > 0)
    again = cli("calibrate", tmp_path / "new", "--verdicts", file, "--out", tmp_path / "again")
    assert "would count twice" in again.err


def test_the_model_runs_once_and_the_profile_has_the_new_confidences(
    on_onnx, verdicts, monkeypatch
):
    records = read_verdicts(verdicts)
    texts = texts_in(records)
    rows = count_rows(on_onnx.backend, monkeypatch)
    adjusted = fit_verdicts(on_onnx, records, name="verdicts").extractor
    assert sum(rows) == len(on_onnx.encode(texts).rows)

    [profile] = adjusted.manifest.profiles
    new = np.mean(confidences(adjusted.extract(texts, threshold=0)))
    old = np.mean(confidences(on_onnx.extract(texts, threshold=0)))
    assert profile.confidence == round(new, 4) != round(old, 4)


def test_answers_that_agree_show_no_gain(cli, bundle, on_onnx, verdicts, tmp_path):
    records, rng = read_jsonl(verdicts), np.random.default_rng(0)
    for record in records:
        found = {e.start: e.confidence for e in on_onnx.extract([record["text"]], threshold=0)[0]}
        for entity in record["entities"]:
            entity["correct"] = bool(rng.random() < found[entity["start"]])
    result = cli(
        "calibrate", bundle, "--verdicts", write_jsonl(verdicts, records), "--out", tmp_path / "new"
    )
    assert "show no gain" in result.out


def test_a_precision_goal_is_stored_or_refused(cli, bundle, verdicts, tmp_path):
    command = ["calibrate", bundle, "--verdicts", verdicts, "--out", tmp_path / "new"]
    assert cli(*command, "--target-precision", 0.9).code == 1
    assert not (tmp_path / "new").exists()
    answer_all(verdicts, lambda number: number % 20 > 0)
    assert "of the right entities are kept" in cli(*command, "--target-precision", 0.7).out
    assert Extractor.load(tmp_path / "new").manifest.calibration.threshold.target_precision == 0.7


@pytest.mark.parametrize("form", ["utf-16", "bom and crlf", "array", "a line each", "open ones"])
def test_a_file_as_people_save_it_gives_the_same_model(form, bundle, verdicts, tmp_path):
    def fitted():
        return apply_verdicts(bundle, verdicts=verdicts, out=tmp_path / "new").extractor.model_id

    clean, text, records = fitted(), verdicts.read_text(), read_jsonl(verdicts)
    if form == "utf-16":
        verdicts.write_text(text, encoding="utf-16")
    elif form == "bom and crlf":
        verdicts.write_text(text + "\n", encoding="utf-8-sig", newline="\r\n")
    elif form == "array":
        verdicts.write_text(json.dumps(records, indent=2))
    elif form == "a line each":
        write_jsonl(
            verdicts,
            [{**r, "entities": [e], "chance": 0.1} for r in records for e in r["entities"]],
        )
    else:
        unanswered = {**records[0]["entities"][0], "correct": None}
        write_jsonl(verdicts, [*records, {**records[0], "entities": [unanswered]}])
    assert fitted() == clean


def every(change):
    return lambda records: [
        {**r, "entities": [e | change(e) for e in r["entities"]]} for r in records
    ]


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (every(lambda _: {"correct": None}), "has 0 answers"),
        (every(lambda _: {"correct": "no"}), "line 1: 'entities.0.correct'"),
        (every(lambda _: {"end": 9_999}), "is not inside the text"),
        (every(lambda e: {"label": e["label"].lower()}), "does not find 100 of the 100"),
        (lambda rs: rs + every(lambda e: {"correct": not e["correct"]})(rs), "both a yes and a no"),
        (lambda _: read_jsonl(DEV), "A verdict file has lines like"),
    ],
)
def test_a_bad_file_is_refused(damage, why, cli, bundle, verdicts, tmp_path):
    write_jsonl(verdicts, damage(read_jsonl(verdicts)))
    result = cli("calibrate", bundle, "--verdicts", verdicts, "--out", tmp_path / "new")
    assert (result.code, (tmp_path / "new").exists()) == (2, False)
    assert why in result.err


def test_verdicts_are_no_corpus_and_take_no_options_of_one(cli, bundle, verdicts, tmp_path):
    assert "is no corpus" in cli("evaluate", bundle, "--data", verdicts).err
    command = ["calibrate", bundle, "--verdicts", verdicts, "--out", tmp_path / "new"]
    for option in ("--upgrade", "--method=span", "--labels=PER", "--target-recall=0"):
        assert f"{option.partition('=')[0]} is for a fit to --data" in cli(*command, option).err
    assert cli(*command, "--data", DEV).code == 2


def test_a_least_certain_export_is_called_biased_even_after_converting(cli, bundle, tmp_path):
    export, converted = tmp_path / "export.json", tmp_path / "corpus.jsonl"
    cli("predict", bundle, DEV, "--out", "-", "--review", export, "--review-size", 30)
    tasks = json.loads(export.read_text())
    export.write_text(
        json.dumps([{"data": t["data"], "annotations": t["predictions"]} for t in tasks])
    )
    assert cli("convert", export, "--out", converted).code == 0
    for data, warns in ((export, True), (converted, True), (DEV, False)):
        for command in (["evaluate"], ["calibrate", "--out", tmp_path / "new"]):
            assert ("biased sample" in cli(*command, bundle, "--data", data).err) == warns


def test_a_lucky_run_of_yeses_is_no_gain(on_onnx):
    sure = Adjustment(0.2, 3, {}).applied_to(on_onnx.manifest.calibration)
    extractor, records = on_onnx.changed(calibration=sure), []
    draw_entities(extractor, TEXTS, records, count=40, labels=None, random=Random(0))
    for verdict in (verdict for record in records for verdict in record.entities):
        verdict.correct = True
    fit = fit_verdicts(extractor, records, name="verdicts")
    assert 0.9 < fit.claimed[0] < fit.claimed[1]
    assert fit.brier_gain[0] < 0


def test_default_refuses_the_verdicts_of_another_model_and_names_the_earlier_one(bundle, verdicts):
    records = read_verdicts(verdicts)
    for record in records[:10]:
        record.entities[0].label = "OTHER"
    model = Extractor.load(bundle)
    assert fit_verdicts(model, records, name="old.jsonl").answers == 90
    model.is_default = True
    with pytest.raises(InputError, match=r"not find 10 of the 100 .* is now bert-base-ner"):
        fit_verdicts(model, records, name="old.jsonl")
