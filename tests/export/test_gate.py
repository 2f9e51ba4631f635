"""The gate must be able to fail."""

import json
import shlex

import numpy as np
import onnx
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.export import with_transformers
from surespan.export.parity import shape_batches
from tests.support import DEV, RELEASED, contents, edit_json, read_jsonl, write_jsonl


def perturb(graph, amount):
    model = onnx.load(graph)
    weight = next(tensor for tensor in model.graph.initializer if list(tensor.dims) == [64, 9])
    values = onnx.numpy_helper.to_array(weight).copy()
    values[3, 1] += amount
    weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    onnx.save(model, graph)


@pytest.fixture
def failed_checks(cli, run):
    def check(bundle, data=DEV):
        result = cli("parity", run, bundle, "--data", data, "--json")
        report = json.loads(result.out)
        checks = report["graphs"]["fp32"]["checks"]
        failed = {name for name, check in checks.items() if not check["passed"]}
        assert (result.code, report["passed"]) == ((1, False) if failed else (0, True))
        return failed

    return check


def swap_labels(manifest):
    swapped = {"PER": "LOC", "LOC": "PER"}
    manifest["tags"] = [tag[:2] + swapped.get(tag[2:], tag[2:]) for tag in manifest["tags"]]


def test_a_faithful_bundle_passes_and_records_how(failed_checks, bundle):
    assert failed_checks(bundle) == set()
    gate = read_manifest(bundle).parity["fp32"]
    assert (gate.provider, gate.thin_evidence) == (Extractor.load(bundle).backend.provider, True)
    assert 100 < gate.entities < 1000


@pytest.mark.parametrize(
    ("amount", "expected"),
    [(0.05, {"confidence_change"}), (20, {"agreement"})],
)
def test_one_perturbed_weight_is_caught(failed_checks, bundle, copy, amount, expected):
    folder = copy(bundle)
    manifest = read_manifest(folder)
    perturb(folder / "model.onnx", amount)
    write_manifest(folder, manifest)
    assert failed_checks(folder) >= expected | {"logit_change", "reference_change"}
    with pytest.raises(InputError, match="reference logits"):
        Extractor.load(folder)


def test_a_graph_that_gives_nan_is_caught(failed_checks, bundle, copy):
    folder = copy(bundle)
    manifest = read_manifest(folder)
    perturb(folder / "model.onnx", np.nan)
    write_manifest(folder, manifest)
    assert failed_checks(folder) == {"failed_runs"}


def test_a_wrong_temperature_is_caught(failed_checks, bundle, copy):
    folder = copy(bundle)
    edit_json(folder / "surespan.json", lambda m: m["calibration"].update(temperature=0.5))
    assert failed_checks(folder) == {"confidence_change", "ece_rise", "settings_changed"}


def test_swapped_labels_are_caught(failed_checks, bundle, copy, tmp_path):
    folder = copy(bundle)
    edit_json(folder / "surespan.json", swap_labels)
    assert failed_checks(folder) >= {"agreement", "f1_loss", "settings_changed"}
    no_entities = write_jsonl(tmp_path / "none.jsonl", [{"text": "the", "entities": []}])
    assert "settings_changed" in failed_checks(folder, no_entities)


def test_a_failed_gate_leaves_the_old_bundle(cli, traced_run, bundle, copy, monkeypatch, tmp_path):
    write_graph = with_transformers.write_graph

    def faulty(model, sample, graph):
        write_graph(model, sample, graph)
        perturb(graph, 0.05)

    monkeypatch.setattr(with_transformers, "write_graph", faulty)
    out = copy(bundle)
    before = contents(tmp_path)
    result = cli("export", traced_run, "--data", DEV, "--out", out)
    assert result.code == 1
    assert "confidence_change is" in result.err
    assert contents(tmp_path) == before


def test_the_built_in_shapes_reach_a_full_window_and_several(on_onnx):
    one, mixed, full, several = (
        [w for text in texts for s in on_onnx.encoder.encode(text) for w in s.windows]
        for texts in shape_batches(128)
    )
    assert [len(window.words) for window in one] == [1]
    assert len({len(window.pieces) for window in mixed}) > 5
    assert len(full[0].pieces) == 128
    assert len(several) > 3


def test_a_model_that_finds_nothing_is_refused(cli, traced_run, tmp_path, monkeypatch):
    monkeypatch.setattr(Extractor, "decode_all", lambda _, scored: [[] for _ in scored])
    result = cli("export", traced_run, "--data", DEV, "--out", tmp_path / "out")
    assert (result.code, "finds no entity" in result.err) == (1, True)
    blank = write_jsonl(tmp_path / "blank.jsonl", [{"text": "and so on", "entities": []}])
    result = cli("export", traced_run, "--data", blank, "--out", tmp_path / "out")
    assert "no evidence" in result.out
    assert result.out.endswith("with fp32.\n")


def test_a_handful_of_entities_shows_nothing_however_often_it_is_repeated(
    cli, traced_run, tmp_path
):
    few, out = write_jsonl(tmp_path / "few.jsonl", read_jsonl(DEV)[:12] * 30), tmp_path / "out"
    result = cli("export", traced_run, "--data", few, "--out", out)
    assert (result.code, Extractor.load(out, "cpu").backend.precision) == (0, "fp32")
    assert "about 100 labelled entities or more" in result.err
    assert "int8 NOT SHOWN" in result.out
    assert "Looking for those that hurt" not in result.err
    result = cli("export", traced_run, "--data", few, "--out", out, "--precision", "int8")
    assert (result.code, "the data is too small" in result.err) == (1, True)


def test_parity_passes_no_lower_precision_on_a_handful(cli, run, full_bundle, tmp_path):
    few = write_jsonl(tmp_path / "few.jsonl", read_jsonl(DEV)[:3])
    result = cli("parity", run, full_bundle, "--data", few, "--json")
    passed = {name: graph["passed"] for name, graph in json.loads(result.out)["graphs"].items()}
    assert (result.code, passed) == (1, {"fp32": True, "fp16": False, "int8": False})


def test_a_repeated_precision_adds_up(cli, traced_run, tmp_path):
    options = ["--precision", "fp16", "--precision", "fp32"]
    result = cli("export", traced_run, "--data", DEV, "--out", tmp_path, *options)
    assert result.out.endswith("with fp32, fp16.\n")


def test_another_model_is_replaced_only_with_overwrite(cli, traced_run, copy):
    out = copy(RELEASED / "tagger-bundle")
    before = contents(out)
    command = ["export", traced_run, "--data", DEV, "--out", out, "--precision", "fp32"]
    result = cli(*command)
    assert (result.code, "another model" in result.err, contents(out)) == (2, True, before)
    assert cli(*command, "--overwrite").code == 0
    assert Extractor.load(out).model_id == Extractor.load(traced_run).model_id


def test_a_bundle_of_a_bare_checkpoint_says_that_it_is_uncalibrated(
    cli, traced_run, copy, tmp_path
):
    bare, out = copy(traced_run), tmp_path / "out"
    (bare / "surespan.json").unlink()
    result = cli("export", bare, "--data", DEV, "--out", out, "--precision", "fp32")
    assert ("It is uncalibrated" in result.out, read_manifest(out).is_calibrated) == (True, False)
    assert cli(*shlex.split(result.out.partition("run: surespan ")[2])).code == 0
    assert read_manifest(out).is_calibrated
