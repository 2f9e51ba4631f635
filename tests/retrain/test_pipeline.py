import json
import random
import shutil
from pathlib import Path

import bentoml
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import write_manifest
from surespan.artifacts.history import Check
from surespan.artifacts.manifest import Manifest
from surespan.eval import report
from surespan.export import with_transformers
from surespan.pipelines.calibrate import calibrate
from surespan.pipelines.parity import parity
from surespan.pipelines.retrain import read_pipeline, retrain
from tests.support import contents, edit_json, mode, write_jsonl
from tests.support.retraining import made_up, new_name, store

LOOSE = {"min_f1": 0, "max_ece": 1, "max_f1_drop": 1, "max_ece_rise": 1}


@pytest.fixture(scope="module")
def twin(first, tmp_path_factory):
    """The first job's bundle with no calibration: another model, with the same F1."""
    out = tmp_path_factory.mktemp("twin")
    calibrate(first[0].out / "bundle", data=first[0].values["dev"], out=out, method="none")
    return out


def test_a_first_model_is_judged_alone_and_stored_with_its_card(first, cli):
    job, summary = first
    assert (summary.outcome, summary.current, list(summary.gates)) == (
        "promoted",
        None,
        ["f1", "ece"],
    )
    stages = ["inspect", "train", "calibrate", "export", "parity", "compare", "promote"]
    assert [name for name, stage in summary.stages.items() if stage.status == "ran"] == stages
    assert summary.parity["fp32"].data.examples == 100

    tag, held_out = f"{job.versions.name}:latest", job.values["held_out"]
    served = json.loads(cli("evaluate", tag, "--data", held_out, "--json").out)
    assert [served[key] for key in ("model", "f1", "ece")] == [
        summary.candidate[key] for key in ("model", "f1", "ece")
    ]
    used = Extractor.load(summary.latest).manifest.data
    assert {role: data.examples for role, data in used.items()} == {
        "train": 240,
        "dev": 60,
        "calibration": 60,
    }
    card = (job.versions.latest().folder / "model_card.md").read_text()
    assert f"| candidate | fp32 | {100 * served['f1']:.2f} |" in card
    assert str(job.folder) not in card
    assert "Gates passed" in (job.out / "report.html").read_text()


def test_a_rerun_skips_every_stage_adds_nothing_and_does_not_undo_a_rollback(
    built, twin, rerun, cli
):
    old = store(built.versions, twin)
    built.values["gates"] = LOOSE | {"max_f1_drop": 0}
    promoted = rerun(built)
    assert (promoted["outcome"], promoted["current"]["tag"]) == ("promoted", old)
    assert promoted["gates"]["f1_drop"]["value"] == 0
    before = contents(built.versions.folder)

    # The same examples in another file, written another way.
    moved = built.folder / "export.json"
    moved.write_text(json.dumps(built.records("train"), indent=1))
    again = rerun(built, "--train", moved)
    assert (again["outcome"], again["ran"]) == ("unchanged", ["inspect"])
    assert (again["gates"], contents(built.versions.folder)) == (promoted["gates"], before)

    assert cli("rollback", built.versions.name).code == 0
    # The store itself knows, so a worker with no record of the promotion does too.
    (built.out / ".stages" / "promote.json").unlink()
    after = rerun(built)
    assert (after["outcome"], after["latest"], after["ran"]) == ("withdrawn", old, ["inspect"])
    assert len(bentoml.models.list(built.versions.name)) == 2

    bentoml.models.delete(promoted["latest"])
    assert rerun(built)["outcome"] == "withdrawn"
    assert built.versions.latest().tag == old


def test_a_candidate_trained_on_shuffled_labels_is_refused(first, job, rerun):
    current = store(job.versions, first[0].out / "bundle")
    before, records = contents(job.versions.folder), job.records("train")
    entities = [entity for record in records for entity in record["entities"]]
    labels = [entity["label"] for entity in entities]
    random.Random(0).shuffle(labels)
    for entity, label in zip(entities, labels, strict=True):
        entity["label"] = label
    write_jsonl(job.folder / "train.jsonl", records)

    # With no absolute limit to speak of, so that the comparison is what refuses it.
    summary = rerun(job, code=1, gates={"min_f1": 0, "max_ece": 1})
    assert (summary["outcome"], summary["latest"]) == ("refused", current)
    assert summary["current"]["f1"] == first[1].candidate["f1"]
    drop = summary["gates"]["f1_drop"]
    assert (drop["passed"], drop["interval"][0] > 0.3) == (False, True)
    assert "f1_drop is" in summary["err"].splitlines()[-1]
    assert contents(job.versions.folder) == before
    for page in ("report.html", "model_card.md"):
        assert "Gates failed" in (job.out / page).read_text()


def test_only_the_stages_after_a_change_run_again(built, rerun):
    refused = rerun(built, "--set", "gates.min_f1=0.99", code=1)
    assert (refused["ran"], refused["latest"]) == (["inspect", "compare"], None)
    assert built.versions.latest() is None
    fewer = write_jsonl(built.folder / "fewer.jsonl", built.records("held_out")[:60])
    assert rerun(built, "--held-out", fewer)["ran"] == ["inspect", "parity", "compare", "promote"]


def test_damaged_outputs_are_made_again(built, rerun):
    (built.out / "calibrated" / "surespan.json").write_text("{")
    (built.out / "report.html").write_text("")
    edit_json(built.out / ".stages" / "parity.json", lambda s: s["result"]["fp32"].clear())
    # Calibration gives the same run as before, so the export is still good.
    assert rerun(built)["ran"] == ["inspect", "calibrate", "parity", "compare", "promote"]
    assert "Gates passed" in (built.out / "report.html").read_text()


def test_a_goal_out_of_reach_is_a_refusal_with_every_output(built, rerun):
    summary = rerun(built, "--set", "calibrate.target_precision=0.999", code=1)
    assert summary["stages"]["calibrate"]["status"] == "failed"
    assert ("export" in summary["stages"], built.versions.latest()) == (False, None)
    assert "precision 0.999 cannot be shown" in summary["failures"][0]
    assert "precision 0.999 cannot be shown" in (built.out / "report.html").read_text()
    assert "Gates failed in calibration" in (built.out / "model_card.md").read_text()


def test_overlap_can_be_left_out_of_the_judging(built, rerun):
    records = built.records("train")[:5] + built.records("dev")[:5] + built.records("held_out")
    mixed = write_jsonl(built.folder / "mixed.jsonl", records)
    summary = rerun(built, held_out=str(mixed), drop_overlap=True)
    assert (summary["data"]["dropped_overlap"], summary["candidate"]["examples"]) == (10, 100)
    assert "parity" not in summary["ran"]


def test_the_current_model_is_judged_on_the_graph_that_is_served(built, full_bundle, rerun):
    store(built.versions, full_bundle)
    for precision, graph in (("auto", "int8"), ("fp32", "fp32")):
        summary = rerun(built, gates=LOOSE, serving={"device": "cpu", "precision": precision})
        served = Extractor.load(full_bundle, device="cpu", precision=precision)
        assert [summary["current"][key] for key in ("graph", "model")] == [graph, served.model_id]


def test_by_default_the_candidate_is_served_in_int8_unless_the_held_out_data_disagrees(
    built, twin, rerun, monkeypatch
):
    graph, settings = built.folder / "model.onnx", {"export": None, "serving": {"device": "cpu"}}
    shutil.copyfile(built.out / "bundle" / "model.onnx", graph)
    monkeypatch.setattr(with_transformers, "write_graph", lambda *a: shutil.copyfile(graph, a[2]))
    store(built.versions, twin)
    summary = rerun(built, gates=LOOSE, **settings)
    assert (summary["outcome"], summary["candidate"]["graph"]) == ("promoted", "int8")
    assert Extractor.load(summary["latest"], "cpu").model_id == summary["candidate"]["model"]
    assert rerun(built, gates=LOOSE, **settings)["ran"] == ["inspect"]

    def worse_in_int8(*arguments, **options):
        results = parity(*arguments, **options)
        checks = results["int8"].checks | {"f1_loss": Check.of(0.05, "at_most", 0.003)}
        failed = results["int8"].model_copy(update={"checks": checks, "passed": False})
        return results | {"int8": failed}

    monkeypatch.setattr("surespan.pipelines.retrain.candidate.parity", worse_in_int8)
    (built.out / ".stages" / "parity.json").unlink()
    summary = rerun(built, store=new_name(), **settings)
    assert (summary["outcome"], summary["candidate"]["graph"]) == ("promoted", "fp32")
    assert list(Extractor.load(summary["latest"]).manifest.graphs) == ["fp32", "fp16"]


def test_the_verdict_says_when_fp32_replaces_a_faster_graph(first):
    for graph, is_slower in (("int8", True), ("fp32", False)):
        summary = first[1].model_copy(update={"current": {"tag": "ner:old", "graph": graph}})
        assert ("slower than the int8 of ner:old" in summary.verdict()) == is_slower


def test_nothing_that_quotes_a_private_corpus_is_more_open_than_it(built, rerun):
    rerun(built)
    private = {}
    for role in ("train", "dev", "held_out"):
        private[role] = shutil.copy(built.values[role], built.folder)
        Path(private[role]).chmod(0o600)
    rerun(built, **private)
    quoting = [
        *(built.out / "data").iterdir(),
        built.out / "report.html",
        built.out / "summary.json",
    ]
    assert [mode(path) for path in quoting] == [0o600] * 5


def test_a_version_that_arrives_during_the_comparison_is_compared_too(
    built, twin, rerun, monkeypatch
):
    render, arrived = report.render_report, []

    def interrupted(*arguments):
        arrived[:] = arrived or [store(built.versions, twin)]
        return render(*arguments)

    monkeypatch.setattr(report, "render_report", interrupted)
    summary = rerun(built, code=1, gates=LOOSE | {"max_f1_drop": -0.01})
    assert summary["current"]["tag"] == summary["latest"] == arrived[0]
    assert len(built.versions.all()) == 1


def test_a_current_model_with_other_labels_is_compared_on_those_in_common(built, twin, rerun, cli):
    other = shutil.copytree(twin, built.folder / "other")
    for name in ("config.json", "surespan.json"):
        (other / name).write_text((other / name).read_text().replace("MISC", "MORE"))
    write_manifest(other, Manifest.read(other / "surespan.json"))
    store(built.versions, other)
    done = cli("retrain", built.recipe())
    assert (done.code, "finds 'MORE', which the train data lacks" in done.err) == (2, True)

    summary = rerun(built, gates=LOOSE | {"retired_labels": ["MORE"]})
    left_out = summary["candidate"]["labels"]["MISC"]["gold"]
    assert summary["shared"]["labels"] == ["LOC", "ORG", "PER"]
    assert summary["shared"]["gold"] == summary["current"]["gold"] == 300 - left_out
    assert (summary["candidate"]["gold"], summary["gates"]["f1_drop"]["value"]) == (300, 0)


def test_a_damaged_current_model_is_not_taken_for_none(built, twin, cli):
    store(built.versions, twin)
    (built.versions.latest().folder / "model.onnx").write_bytes(b"torn")
    done = cli("retrain", built.recipe())
    assert (done.code, "cannot compare with" in done.err) == (2, True)
    assert len(built.versions.all()) == 1


def test_a_student_is_distilled_on_the_way_and_again_for_new_text(built, rerun, encoder, tmp_path):
    texts = write_jsonl(tmp_path / "texts.jsonl", made_up(80, seed="texts"))
    section = {"texts": str(texts), "student": str(encoder), "teacher_share": 0.9}
    changes = {"distill": section | {"sentences": 80, "epochs": 1}, "gates": LOOSE}
    summary = rerun(built, **changes)
    assert summary["ran"][:3] == ["inspect", "distill", "calibrate"]
    assert Extractor.load(summary["latest"]).manifest.cascade.teacher_share > 0.8
    assert "distill" not in rerun(built, **changes)["ran"]
    write_jsonl(texts, made_up(3, seed="others"))
    recipe = read_pipeline(built.recipe(**changes))
    with pytest.raises(InputError, match="3 distinct sentences"):
        retrain(recipe)


def test_the_mrc_head_is_retrained_too(job, rerun):
    descriptions = {"PER": "by", "LOC": "is", "ORG": "it", "MISC": "was"}
    mrc = {"head": "mrc", "loss": "bce", "descriptions": descriptions, "lr": 2e-3}
    mrc |= {"epochs": 22, "patience": 22}
    summary = rerun(job, **mrc, gates={"min_f1": 0.2, "max_ece": 1})
    assert summary["outcome"] == "promoted"
    assert Extractor.load(summary["latest"]).manifest.head == "mrc"
