import json
from dataclasses import replace

import numpy as np
import onnx
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.base import run_rows
from surespan.backends.onnx.on_cpu import CpuBackend
from surespan.corpus import read_corpus
from surespan.export import parity
from surespan.export.precisions import int8
from tests.support import DEV, TRAIN, confidences, contents, spans
from tests.support.graphs import operators
from tests.support.outcomes import outcomes_with

TEXTS = [*read_corpus(DEV).texts, "to Rio and " * 100]


def test_a_cpu_takes_int8_and_each_precision_has_its_own_model_id(full_bundle):
    loaded = [Extractor.load(full_bundle, "cpu", p) for p in ("auto", "int8", "fp16", "fp32")]
    assert [extractor.backend.precision for extractor in loaded] == ["int8", "int8", "fp16", "fp32"]
    assert len({extractor.model_id for extractor in loaded}) == 3
    with pytest.raises(InputError, match="int8 is for CPUs"):
        Extractor.load(full_bundle, "cuda", "int8")


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_batch_mates_do_not_change_an_answer(full_bundle, precision):
    extractor = Extractor.load(full_bundle, "cpu", precision)
    together, alone = extractor.extract(TEXTS), [extractor.extract([text])[0] for text in TEXTS]
    assert spans(alone) == spans(together)
    assert confidences(alone) == pytest.approx(confidences(together), abs=1e-6)
    assert len(confidences(alone)) > 100


def test_a_cpu_on_which_padding_moves_logits_gets_no_padding(full_bundle, monkeypatch):
    run, masks = CpuBackend._run, []

    def unsteady(self, inputs, single_thread):
        masks.append(inputs["attention_mask"])
        return run(self, inputs, single_thread) + 1e-6 * inputs["input_ids"].shape[1]

    monkeypatch.setattr(CpuBackend, "_run", unsteady)
    extractor = Extractor.load(full_bundle, "cpu")
    masks.clear()
    extractor.extract(TEXTS)
    assert all(mask.all() for mask in masks)
    assert max(map(len, masks)) > 1


def test_the_int8_graph(full_bundle):
    found = operators(full_bundle / "model.int8.onnx")
    # Six products in each of two layers, of which query, key and value share their input.
    assert (found["MatMulIntegerToFloat"], found["QuantizeLinear"], found["MatMul"]) == (12, 8, 1)
    assert (found["MultiHeadAttention"], found["DynamicQuantizeLinear"]) == (2, 0)
    stored = onnx.load(full_bundle / "model.int8.onnx").graph.initializer
    weights = [onnx.numpy_helper.to_array(w) for w in stored if w.data_type == w.INT8]
    assert {int(np.abs(matrix).max()) for matrix in weights} == {64}
    assert [w.dims[0] > 1000 for w in stored if w.data_type == w.FLOAT16] == [True]


def test_the_fp16_graph_fuses_attention_and_keeps_norms_and_head_in_fp32(full_bundle):
    graph = onnx.load(full_bundle / "model.fp16.onnx").graph
    kinds = {w.name: onnx.TensorProto.DataType.Name(w.data_type) for w in graph.initializer}
    uses = [(n.op_type, kinds[name]) for n in graph.node for name in n.input if name in kinds]
    assert {operator for operator, kind in uses if kind == "FLOAT16"} == {
        "Attention",
        "MatMul",
        "BiasGelu",
    }
    assert uses.count(("MatMul", "FLOAT")) == 1
    assert ("SkipLayerNormalization", "FLOAT") in uses
    attention = [node for node in graph.node if node.op_type == "Attention"]
    # Lengths as the mask, and no bias: the form that CUDA's fused kernels take.
    assert [[bool(name) for name in node.input[3:]] for node in attention] == [[True]] * 2
    assert graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_logits_are_finite_when_the_shortest_row_meets_the_longest(full_bundle, precision):
    backend = Extractor.load(full_bundle, "cpu", precision).backend
    backend.may_pad = True
    found = run_rows(backend, [[0], [0, 2], [5] * 128])
    assert [int(np.isfinite(logits).all(axis=1).sum()) for logits in found] == [1, 2, 128]


def test_parity_covers_every_graph_with_its_own_limits(cli, run, full_bundle):
    graphs = json.loads(cli("parity", run, full_bundle, "--data", TRAIN, "--json").out)["graphs"]
    limits = {
        precision: [check["limit"] for check in result["checks"].values()][:4]
        for precision, result in graphs.items()
        if result["passed"]
    }
    assert limits == {
        "fp32": [0.999, 0.0005, 0.001, 0.001],
        "fp16": [0.995, 0.001, 0.002, 0.002],
        "int8": [0.98, 0.003, 0.005, 0.01],
    }


def test_a_graph_that_fails_is_left_out_unless_it_was_asked_for(
    cli, traced_run, tmp_path, monkeypatch
):
    monkeypatch.setattr(int8, "_LARGEST_WEIGHT", 1)
    result = cli("export", traced_run, "--data", DEV, "--out", tmp_path)
    assert (result.code, "Left out: the int8 graph" in result.err) == (0, True)
    manifest = read_manifest(tmp_path)
    assert (list(manifest.graphs), manifest.parity["int8"].passed) == (["fp32", "fp16"], False)
    assert not (tmp_path / "model.int8.onnx").exists()
    assert Extractor.load(tmp_path, "cpu").backend.precision == "fp32"

    before = contents(tmp_path)
    result = cli("export", traced_run, "--data", DEV, "--out", tmp_path, "--precision", "int8")
    assert (result.code, "agreement is" in result.err) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("lost", "passes"), [(1, True), (12, False)])
def test_a_loss_past_the_limit_fails_only_if_chance_is_ruled_out(lost, passes):
    first = outcomes_with(np.ones(100), np.arange(100) >= 20)
    second = replace(first, correct=np.arange(100) >= 20 + lost)
    assert parity.excess_check(first, second, "f1", 0.003, np.arange(100)).passed == passes
    assert not parity.excess_check(first, second, "f1", 0.003, None).passed


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_a_graph_that_computes_otherwise_here_is_refused_on_loading(full_bundle, copy, precision):
    folder = copy(full_bundle)
    manifest, path = read_manifest(folder), folder / f"model.{precision}.onnx"
    model = onnx.load(path)
    [bias] = (weight for weight in model.graph.initializer if list(weight.dims) == [9])
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) + 3, bias.name))
    onnx.save(model, path)
    write_manifest(folder, manifest)
    with pytest.raises(InputError, match=f"reference logits move by .* in {precision}"):
        Extractor.load(folder, "cpu", precision)


def test_a_graph_that_cannot_load_is_left_out(cli, traced_run, tmp_path, monkeypatch):
    monkeypatch.setattr(int8, "CONTRIB", "no.such.domain")
    assert cli("export", traced_run, "--data", DEV, "--out", tmp_path).code == 0
    manifest = read_manifest(tmp_path)
    assert (list(manifest.graphs), list(manifest.parity["int8"].checks)) == (
        ["fp32", "fp16"],
        ["failed_runs"],
    )
