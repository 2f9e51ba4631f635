"""What users stored with format version 2 opens whole, and keeps its ids and its answers."""

import json
import shutil
from dataclasses import astuple
from pathlib import Path

import pytest

from surespan import Extractor
from surespan.pipelines.calibrate import apply_preset, apply_verdicts
from surespan.pipelines.parity import parity
from surespan.pipelines.predict import predict
from surespan.pipelines.redact import redact
from surespan.pipelines.review import review
from tests.release.make_fixtures import bulk_input
from tests.support import RELEASED, read_jsonl

FOLDER = RELEASED.with_name("v2")
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())
MASKED = json.loads((FOLDER / "masked.json").read_bytes())


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "released"))


@pytest.mark.parametrize("stored", ANSWERS, ids=lambda a: f"{a['folder']}-{a['precision']}")
def test_a_model_keeps_its_id_and_its_answers(stored):
    is_refitted = stored["folder"] == "adjusted"
    if is_refitted:
        apply_verdicts("tagger-bundle", verdicts="verdicts.jsonl", out="adjusted", precision="fp32")
    extractor = Extractor.load(stored["folder"], device="cpu", precision=stored["precision"])
    # A fit's last digits, and so its id, depend on the CPU.
    assert is_refitted or extractor.model_id == stored["model"]
    assert any(stored["entities"])
    tolerance = 1e-3 if stored["precision"] == "fp32" else 0.03
    found = extractor.extract(stored["texts"])
    for entities, expected in zip(found, stored["entities"], strict=True):
        assert [list(astuple(entity)) for entity in entities] == [
            pytest.approx(entity, abs=tolerance) for entity in expected
        ]


@pytest.mark.parametrize("stored", MASKED, ids=lambda stored: stored["folder"])
def test_a_model_keeps_its_masking_and_its_near_misses(stored):
    extractor = Extractor.load(stored["folder"], device="cpu", precision="fp32")
    masked = extractor.redact(stored["texts"], style="pseudonym")
    assert [text.as_dict() for text in masked] == stored["masked"]
    found = extractor.extract(stored["texts"], near_misses=True)
    for entities, expected in zip(found, stored["near_misses"], strict=True):
        assert [entity.as_dict() for entity in entities] == [
            pytest.approx(entity, abs=1e-4) for entity in expected
        ]


def test_a_recall_goal_is_kept():
    masking = Extractor.load("recall-goal").manifest.masking
    assert (masking.goal.target_recall, masking.threshold) == (0.9, 1e-5)


def test_a_preset_gives_the_calibration_that_it_was_saved_from():
    applied = apply_preset("tagger-bundle", preset="preset.json", out="again", precision="fp32")
    assert applied.calibration == Extractor.load("recall-goal").manifest.calibration


def test_a_cascade_still_matches_its_run():
    gate = parity("cascade-run", "cascade-bundle", data="dev.jsonl")["fp32"]
    assert gate.passed, gate.failures()


def test_a_review_goes_on_with_its_answers():
    before = read_jsonl(Path("verdicts.jsonl"))
    options = {"out": "verdicts.jsonl", "page": False, "precision": "fp32"}
    assert review("tagger-bundle", "test.jsonl", **options).open == len(before[-1]["entities"])
    assert read_jsonl(Path("verdicts.jsonl")) == before


@pytest.mark.parametrize(
    ("job", "model", "out"),
    [(predict, "tagger-bundle", "found.jsonl"), (redact, "recall-goal", "masked.jsonl")],
)
def test_a_half_done_job_resumes(job, model, out):
    Path("rows.jsonl").write_text(bulk_input())
    resumed = job(model, "rows.jsonl", out=out, precision="fp32")
    assert (resumed.resumed, resumed.rows, resumed.bad_rows) == (2_000, 2_500, 1)
    job(model, "rows.jsonl", out="whole.jsonl", precision="fp32")
    for row, expected in zip(read_jsonl(Path(out)), read_jsonl(Path("whole.jsonl")), strict=True):
        if expected.get("entities"):
            expected["entities"] = [pytest.approx(e, abs=1e-4) for e in expected["entities"]]
        assert row == expected
