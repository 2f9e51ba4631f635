"""A bundle with exits, at each effort and through each interface."""

import json
import pickle
import shutil
import sys

import numpy as np
import onnxruntime
import pytest
import spacy

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.base import pad_pieces
from surespan.confidence import Threshold
from surespan.corpus import read_corpus
from surespan.eval.evaluate import evaluate
from surespan.pipelines.calibrate import apply_preset, apply_verdicts, calibrate
from surespan.pipelines.parity import parity
from surespan.pipelines.review import review
from tests.support import DEV, ROOT, TRAIN, confidences, read_jsonl, spans
from tests.support.server import assert_answers_as, metric_samples, serving, total
from tests.support.verdicts import answer_all

TEXTS = read_corpus(DEV).texts
EFFORTS = ["fast", "balanced", "best"]


def stages_reached(model):
    return set(model.backend.run(model.encode(TEXTS).rows).stages)


def test_each_effort_has_its_stages_its_calibration_and_its_id(exits_run, exits_bundle):
    models = [Extractor.load(exits_bundle, "cpu", "fp32", effort=effort) for effort in EFFORTS]
    assert list(map(stages_reached, models)) == [{0}, {0, 1, 2}, {2}]
    assert len({model.model_id for model in models}) == 3
    assert len({model.manifest.calibration.span.bias for model in models}) == 3
    for effort, model in zip(EFFORTS, models, strict=True):
        assert models[0].at(effort).model_id == model.model_id
        assert Extractor.load(exits_run, effort=effort).model_id == model.model_id
        assert pickle.loads(pickle.dumps(model)).extract(TEXTS) == model.extract(TEXTS)


def test_a_model_with_one_stage_is_the_same_at_each_effort(bundle, on_onnx):
    assert Extractor.load(bundle, effort="fast").model_id == on_onnx.model_id
    with pytest.raises(InputError, match=r"effort.*'most'.*fast, balanced"):
        Extractor.load(bundle, effort="most")


def test_confidence_knows_the_exit(staged):
    span = staged.manifest.calibration.span
    weights = span.weights | {"skipped_2": span.weights["skipped_2"] + 1}
    calibration = staged.manifest.calibration.model_copy(
        update={"span": span.model_copy(update={"weights": weights})}
    )
    raised = staged.changed(calibration=calibration)
    scored = [text for text in staged.score(TEXTS) if len(text.stages) == 1]
    seen = set()
    for text, old, new in zip(
        scored, *(m.decode_all(scored) for m in (staged, raised)), strict=True
    ):
        for before, after in zip(old, new, strict=True):
            assert (after.confidence > before.confidence) == (text.stages == [0])
            seen.update(text.stages)
    assert seen == {0, 1, 2}


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_text_gets_the_same_answer_alone_and_in_a_batch(exits_bundle, precision):
    model = Extractor.load(exits_bundle, "cpu", precision)
    together, alone = model.extract(TEXTS), [model.extract([text])[0] for text in TEXTS]
    assert spans(together) == spans(alone)
    tolerance = 1e-5 if precision == "fp32" else 0
    assert confidences(together) == pytest.approx(confidences(alone), abs=tolerance)


def test_the_whole_graph_stays_and_the_stages_share_its_weights(exits_bundle, staged):
    rows = staged.encode(TEXTS[:1]).rows
    pieces, mask = pad_pieces(rows)
    session = onnxruntime.InferenceSession(exits_bundle / "model.onnx")
    [logits] = session.run(None, {"input_ids": pieces, "attention_mask": mask})
    assert np.abs(logits[0] - staged.at("best").backend.run(rows).logits[0]).max() < 1e-4
    weights = (exits_bundle / "model.onnx.data").stat().st_size
    assert max(path.stat().st_size for path in exits_bundle.glob("layer*")) < 0.05 * weights


def test_the_gate_holds_each_exit_to_pytorch(exits_run, exits_bundle, copy):
    manifest = read_manifest(exits_bundle)
    assert list(manifest.graphs) == ["fp32", "fp16", "int8"]
    assert {"doubt_change", "agreement_at_fast"} < set(manifest.parity["int8"].checks)
    folder = copy(exits_bundle)
    (folder / "layer2.onnx").write_bytes((folder / "layer2.int8.onnx").read_bytes())
    write_manifest(folder, manifest.changed(graphs={"fp32": manifest.graphs["fp32"]}))
    assert not parity(exits_run, folder, data=DEV)["fp32"].checks["logit_change"].passed
    with pytest.raises(InputError, match="reference logits move"):
        Extractor.load(folder, effort="fast")


def test_masking_runs_every_layer(cli, exits_bundle, staged, tmp_path):
    best = staged.at("best")
    expected = best.redact(TEXTS)
    assert staged.redact(TEXTS) == staged.at("fast").redact(TEXTS) == expected
    assert spans(staged.extract(TEXTS)) != spans(best.extract(TEXTS))
    cli("redact", exits_bundle, DEV, "--precision", "fp32", "--out", tmp_path / "out.jsonl")
    assert [row["text"] for row in read_jsonl(tmp_path / "out.jsonl")] == [r.text for r in expected]
    corpus = read_corpus(DEV)
    masked = [evaluate(model, corpus, resamples=0).masking for model in (staged, best)]
    assert masked[0] == masked[1]
    quick, shown = (
        evaluate(staged, corpus, resamples=0, only_shown=True, masking=flag)
        for flag in (False, True)
    )
    assert (quick.masking, shown.masking) == (None, masked[0])
    assert quick.overall.f1 == shown.overall.f1


def test_goals_are_fitted_for_each_effort_and_go_into_a_preset(exits_bundle, tmp_path):
    goals = {"target_precision": 0.7, "target_recall": 0.9, "save_preset": tmp_path / "preset.json"}
    fit = calibrate(exits_bundle, data=TRAIN, out=tmp_path / "fitted", **goals)
    assert fit.masking == evaluate(fit.extractor, read_corpus(TRAIN), resamples=0).masking
    apply_preset(exits_bundle, preset=tmp_path / "preset.json", out=tmp_path / "preset")
    fitted, from_preset = (read_manifest(tmp_path / name) for name in ("fitted", "preset"))
    for effort in EFFORTS:
        assert fitted.at(effort).calibration.threshold.target_precision == 0.7
        assert fitted.at(effort).model_id("int8") == from_preset.at(effort).model_id("int8")


def test_an_effort_that_would_drop_a_precision_goal_is_refused(exits_bundle, copy):
    folder = copy(exits_bundle)
    manifest = read_manifest(folder)
    goal = Threshold(target_precision=0.9, confidence_level=0.95, per_label=False, by_label={})
    calibration = manifest.calibration.model_copy(update={"threshold": goal})
    write_manifest(folder, manifest.changed(calibration=calibration))
    with pytest.raises(InputError, match=r"goal of 0\.9, and no threshold .* at effort fast"):
        Extractor.load(folder, effort="fast")


def test_the_commands_and_spacy_take_an_effort(cli, exits_bundle, staged, tmp_path):
    fast, options = staged.at("fast"), ("--precision", "fp32", "--effort", "fast")
    cli("predict", exits_bundle, DEV, *options, "--out", tmp_path / "out.jsonl")
    assert {row["model"] for row in read_jsonl(tmp_path / "out.jsonl")} == {fast.model_id}
    assert fast.model_id in cli("evaluate", exits_bundle, "--data", DEV, "--json", *options).out
    assert fast.model_id in cli("extract", "Oslo", "--model", exits_bundle, "--json", *options).out
    assert json.loads(cli("check", exits_bundle, DEV, "--json", *options).out)["familiar"]

    nlp = spacy.blank("en")
    settings = {"model": str(exits_bundle), "precision": "fp32", "effort": "fast"}
    nlp.add_pipe("surespan", config=settings)
    nlp.to_disk(tmp_path / "nlp")
    assert spacy.load(tmp_path / "nlp").get_pipe("surespan").extractor.model_id == fast.model_id
    assert read_manifest(tmp_path / "nlp/surespan/model").model_id("fp32") == staged.model_id


def test_the_service_answers_alike_and_counts_each_stage(exits_bundle, staged):
    command = [sys.executable, "-m", "surespan", "serve", exits_bundle, "--precision", "fp32"]
    with serving(command, cwd=ROOT) as client:
        assert_answers_as(client, staged, TEXTS)
        samples = metric_samples(client)
        assert client.get("/model").json()["effort"] == "balanced"
        masked = client.post("/redact", json={"texts": TEXTS}).json()["results"]
    assert [row["text"] for row in masked] == [row.text for row in staged.at("best").redact(TEXTS)]
    pieces = sum(map(len, staged.encode(TEXTS).rows))
    for stage in staged.manifest.stages:
        read = total(samples, "surespan_cascade_pieces_total", stage=stage.name)
        assert read / pieces == pytest.approx(stage.share)


def test_stages_run_on_webgpu(exits_bundle, staged, software_gpu):
    found = Extractor.load(exits_bundle, "webgpu", "fp32").extract(TEXTS[:20])
    expected = staged.extract(TEXTS[:20])
    assert spans(found) == spans(expected)
    assert confidences(found) == pytest.approx(confidences(expected), abs=1e-4)


def test_it_opens_from_the_hubs_cache_where_files_are_links(exits_bundle, staged, tmp_path):
    (tmp_path / "blobs").mkdir()
    (tmp_path / "snapshot").mkdir()
    for number, path in enumerate(exits_bundle.iterdir()):
        blob = shutil.copyfile(path, tmp_path / "blobs" / str(number))
        (tmp_path / "snapshot" / path.name).symlink_to(blob)
    linked = Extractor.load(tmp_path / "snapshot", "cpu", "fp32")
    assert linked.extract(TEXTS[:5]) == staged.extract(TEXTS[:5])


def test_verdicts_belong_to_the_effort_that_they_were_drawn_at(exits_bundle, tmp_path):
    verdicts, out = tmp_path / "verdicts.jsonl", tmp_path / "adjusted"
    review(exits_bundle, DEV, out=verdicts, count=30, effort="fast", page=False)
    answer_all(verdicts, lambda number: number % 2 == 0)
    with pytest.raises(InputError, match="Add --effort fast"):
        apply_verdicts(exits_bundle, verdicts=verdicts, out=out)
    with pytest.raises(InputError, match="Add --effort fast"):
        review(exits_bundle, DEV, out=verdicts, effort="best", page=False)
    assert apply_verdicts(exits_bundle, verdicts=verdicts, out=out, effort="fast").answers == 30


def test_an_unknown_effort_is_named(staged):
    with pytest.raises(InputError, match="'Best'"):
        staged.at("Best")
