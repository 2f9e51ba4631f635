"""A cascade does all that another bundle does."""

import json
import pickle
import shutil
import sys

import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.backend import Backend
from surespan.backends.pytorch import TorchStage
from surespan.corpus import read_corpus
from surespan.pipelines.parity import parity
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import DEV, ROOT, TRAIN
from tests.support.server import assert_answers_as, metric_samples, serving, total

TEXTS = read_corpus(DEV).texts


def test_each_precision_has_both_graphs_and_a_gate(cascade_run, cascade):
    assert {name: sorted(files) for name, files in cascade.manifest.graphs.items()} == {
        precision: ["student", "tagger"] for precision in ("fp32", "fp16", "int8")
    }
    assert all(gate.checks["doubt_change"].passed for gate in cascade.manifest.parity.values())
    assert cascade.model_id == Extractor.load(cascade_run).model_id


def test_rows_on_the_threshold_fail_no_gate(cascade_run, cascade_bundle, cascade, monkeypatch):
    """Every row lies a hair above it for PyTorch, and a hair below it for ONNX Runtime."""
    threshold = cascade.manifest.routing.threshold

    trace = Backend.trace

    def on_the_threshold(self, rows, **options):
        traced = trace(self, rows, **options)
        for row in traced:
            row.doubts = [threshold + (1e-9 if isinstance(self.stage(0), TorchStage) else -1e-9)]
        return traced

    monkeypatch.setattr(Backend, "trace", on_the_threshold)
    assert parity(cascade_run, cascade_bundle, data=DEV)["fp32"].passed


def test_a_wrong_student_is_caught(cascade_run, cascade_bundle, copy):
    folder = copy(cascade_bundle)
    manifest = read_manifest(folder)
    shutil.copyfile(folder / "model.onnx", folder / "student.onnx")
    write_manifest(folder, manifest.changed(graphs={"fp32": manifest.graphs["fp32"]}))
    with pytest.raises(InputError, match="reference logits move"):
        Extractor.load(folder)
    assert not parity(cascade_run, folder, data=DEV)["fp32"].checks["doubt_change"].passed


def test_calibrate_picks_another_point(cli, cascade_run, cascade_bundle, bundle, tmp_path):
    options = ("--data", DEV, "--teacher-share", 0, "--out", tmp_path / "alone")
    result = cli("calibrate", cascade_bundle, *options)
    assert "chosen" in result.out
    assert len(Extractor.load(tmp_path / "alone").backend.stages) == 1
    assert parity(cascade_run, tmp_path / "alone", data=DEV)["fp32"].passed
    assert "has no exits and no student" in cli("calibrate", bundle, *options, "--overwrite").err


def test_a_preset_of_the_teacher_does_not_fit(cascade, on_onnx):
    with pytest.raises(InputError, match="other weights"):
        cascade.manifest.with_preset(on_onnx.manifest.preset())


@pytest.mark.parametrize("command", ["predict", "redact"])
def test_bulk_commands(cli, cascade_bundle, cascade, tmp_path, command):
    out = tmp_path / "out.jsonl"
    assert cli(command, cascade_bundle, DEV, "--precision", "fp32", "--out", out).code == 0
    rows = list(map(json.loads, out.read_text(encoding="utf-8").splitlines()))
    if command == "redact":
        assert [row["text"] for row in rows] == [masked.text for masked in cascade.redact(TEXTS)]
    else:
        assert [len(row["entities"]) for row in rows] == list(map(len, cascade.extract(TEXTS)))


def test_check_and_pickle(cli, cascade_bundle, cascade):
    assert json.loads(cli("check", cascade_bundle, DEV, "--json").out)["familiar"] is not False
    assert pickle.loads(pickle.dumps(cascade)).extract(TEXTS) == cascade.extract(TEXTS)


def test_training_goes_on_from_the_teacher(cascade_run, tmp_path):
    config = TrainConfig(model=str(cascade_run), train=DEV, dev=TRAIN, epochs=1, out=tmp_path / "r")
    assert len(train(config).stages) == 1
    assert not list(config.out.glob("student*"))


def test_the_service_counts_what_the_teacher_reads(cascade_bundle, cascade):
    command = [sys.executable, "-m", "surespan", "serve", cascade_bundle, "--precision", "fp32"]
    with serving(command, cwd=ROOT) as client:
        assert_answers_as(client, cascade, TEXTS)
        samples = metric_samples(client)
    student, teacher = (
        total(samples, "surespan_cascade_pieces_total", stage=name)
        for name in ("student", "teacher")
    )
    assert student == sum(map(len, cascade.encode(TEXTS).rows))
    assert teacher / student == pytest.approx(cascade.manifest.stages[-1].share)


def test_bench_has_each_model_alone(cli, cascade_bundle):
    options = ("--data", DEV, "--no-peers", "--no-http", "--rounds", 1, "--device", "cpu")
    out = cli("bench", cascade_bundle, *options).out
    scores = {line.split()[-3] for line in out.splitlines()[2:6] if "int8" in line}
    assert len(scores) == 3
    assert "times the speed of best" in out
