"""What users stored with a release opens whole, and keeps its ids and its answers."""

import json
from dataclasses import astuple
from pathlib import Path

import pytest
from pydantic import create_model

from surespan import Extractor
from surespan.artifacts.manifest import Manifest
from surespan.pipelines.calibrate import apply_preset
from surespan.pipelines.parity import parity
from surespan.pipelines.predict import predict
from tests.release.make_fixtures import STORE, bulk_input
from tests.support import RELEASED, contents, read_jsonl

ANSWERS = json.loads((RELEASED / "answers.json").read_bytes())
# Each kind of CPU rounds in its own way.
TOLERANCE = {"fp32": 1e-4, "fp16": 0.005, "int8": 0.03}

pytestmark = pytest.mark.usefixtures("released")


@pytest.fixture
def as_json(cli):
    def run(*arguments):
        result = cli(*arguments, "--json")
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run


@pytest.fixture
def no_training(monkeypatch):
    def fail(*_, **__):
        pytest.fail("work that the release had finished was done again")

    monkeypatch.setattr("surespan.training.trainer.fine_tune", fail)


@pytest.mark.parametrize("stored", ANSWERS, ids=lambda a: f"{a['folder']}-{a['precision']}")
def test_a_model_keeps_its_id_and_its_answers(stored):
    if stored["folder"] == "with-preset":
        apply_preset("tagger-run", preset="preset.json", out="with-preset")
    extractor = Extractor.load(stored["folder"], device="cpu", precision=stored["precision"])
    assert extractor.model_id == stored["model"]
    assert any(stored["entities"])
    found = extractor.extract(stored["texts"])
    for entities, expected in zip(found, stored["entities"], strict=True):
        assert [list(astuple(entity))[:5] for entity in entities] == [
            pytest.approx(entity, abs=TOLERANCE[stored["precision"]]) for entity in expected
        ]


@pytest.mark.parametrize("head", ["tagger", "mrc"])
def test_a_run_exports_to_the_same_model(cli, head):
    result = cli("export", f"{head}-run", "--data=dev.jsonl", "--out=new", "--precision=fp32")
    assert result.code == 0, result.err
    assert Extractor.load("new").model_id == Extractor.load(f"{head}-run").model_id


@pytest.mark.parametrize(
    "path", ["calibration", "calibration.span", "calibration.threshold", "window"]
)
def test_a_new_optional_field_changes_an_id_only_when_it_is_set(path):
    def with_field(record, names, value):
        """A copy whose class, at the end of `names`, has the field that a later release adds."""
        if not names:
            later = create_model("Later", __base__=type(record), added=(int, 0))
            return later(**dict(record), added=value)
        inner = with_field(getattr(record, names[0]), names[1:], value)
        fields = {names[0]: (type(inner), type(record).model_fields[names[0]].default)}
        return create_model("Later", __base__=type(record), **fields)(
            **{**dict(record), names[0]: inner}
        )

    manifest = Manifest.read(Path("refitted", "surespan.json"))
    unset, changed = (with_field(manifest, path.split("."), value) for value in (0, 1))
    assert unset.model_id("int8") == manifest.model_id("int8")
    assert changed.model_id("int8") != manifest.model_id("int8")


def test_a_half_done_predict_resumes():
    Path("rows.jsonl").write_text(bulk_input())
    resumed = predict("tagger-bundle", "rows.jsonl", out="found.jsonl", precision="fp32")
    assert (resumed.resumed, resumed.rows, resumed.bad_rows) == (2_000, 2_500, 1)
    predict("tagger-bundle", "rows.jsonl", out="whole.jsonl", precision="fp32")
    rows, whole = read_jsonl(Path("found.jsonl")), read_jsonl(Path("whole.jsonl"))
    assert any(row["entities"] for row in rows[:2_000])
    for row, expected in zip(rows, whole, strict=True):
        entities = expected["entities"] and [
            pytest.approx(e, abs=1e-4) for e in expected["entities"]
        ]
        assert row == {**expected, "entities": entities}


@pytest.mark.usefixtures("no_training")
def test_a_search_keeps_its_trials(as_json):
    trials = json.loads(Path("search/trials.json").read_bytes())
    assert as_json("tune", "search.yaml")["trials"] == trials


@pytest.mark.usefixtures("no_training")
def test_a_study_keeps_its_work_and_its_results(as_json):
    results, tables = Path("study/results.json"), Path("study/tables.md")
    before = json.loads(results.read_bytes()), tables.read_text(encoding="utf-8")
    assert as_json("compare", results) == as_json("compare", "study.yaml")
    assert json.loads(results.read_bytes())["methods"] == before[0]["methods"]
    assert tables.read_text(encoding="utf-8") == before[1]


@pytest.mark.usefixtures("no_training")
def test_retraining_goes_on_in_its_folder_and_respects_a_rollback(as_json):
    old = json.loads(Path("nightly/summary.json").read_bytes())
    run = contents(Path("nightly/run"))
    again = as_json("retrain", "nightly.yaml")
    assert (again["outcome"], again["latest"]) == ("unchanged", old["latest"])
    assert again["candidate"]["model"] == old["candidate"]["model"]
    # The later stages run again whenever a library is upgraded.
    for stage in ("tune", "train", "calibrate"):
        assert again["stages"][stage]["status"] == "skipped"
    assert contents(Path("nightly/run")) == run

    assert as_json("rollback", STORE) == {"latest": old["current"]["tag"], "was": old["latest"]}
    assert Extractor.load(f"{STORE}:latest").model_id == old["current"]["model"]
    # Without the folder's own record, only the stored ids show that this model was taken back.
    Path("nightly/.stages/promote.json").unlink()
    assert as_json("retrain", "nightly.yaml")["outcome"] == "withdrawn"


@pytest.mark.parametrize("folder", ["tagger-run", "tagger-bundle", "mrc-bundle"])
def test_calibrating_moves_a_model_to_new_rules_only_when_asked(cli, folder):
    text = ["Maria Keller\tMaria Keller\nThanks\nMaria&nbsp;Keller in Paris"]
    kept = cli("calibrate", folder, "--data=dev.jsonl", "--out=kept")
    assert "--upgrade would move" in kept.err
    assert Extractor.load("kept").manifest.rules() == Extractor.load(folder).manifest.rules()

    moved = cli("calibrate", folder, "--data=dev.jsonl", "--out=moved", "--upgrade")
    assert moved.code == 0, moved.err
    new = Extractor.load("moved")
    assert (new.manifest.sentence_rule, new.manifest.word_rule) == ("prose/2", "fine/3")
    assert new.encode(text).rows != Extractor.load(folder).encode(text).rows
    # An older release then says to upgrade, and not that the folder is damaged.
    assert json.loads(Path("moved/surespan.json").read_bytes())["format_version"] == 3
    if folder.endswith("bundle"):
        gates = parity(folder.replace("bundle", "run"), "moved", data="dev.jsonl")
        assert gates["fp32"].passed, gates["fp32"].failures()
