import json

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
import transformers

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.onnx.editing import Editor
from surespan.backends.onnx.on_cpu import CpuStage
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.corpus import read_corpus
from surespan.export.precisions import int8, write_fp16
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.pipelines.export import export
from tests.support import DEV, TRAIN, confidences, contents, spans
from tests.support.graphs import operators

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
    run, masks = CpuStage._run, []

    def unsteady(self, inputs, single_thread):
        masks.append(inputs["attention_mask"])
        logits, hidden = run(self, inputs, single_thread)
        return logits + 1e-6 * inputs["input_ids"].shape[1], hidden

    monkeypatch.setattr(CpuStage, "_run", unsteady)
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
    found = backend.run([[0], [0, 2], [5] * 128]).logits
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
    monkeypatch.setattr("surespan.artifacts.template._LARGEST_LEVEL", 1)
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


def test_the_gates_rounding_is_that_of_fp16(tmp_path):
    value = ir.Value(name="x", type=ir.TensorType(ir.DataType.FLOAT))
    graph = ir.Graph([value], [], nodes=[], opset_imports={"": 18}, name="round trip")
    editor = Editor(ir.Model(graph, ir_version=10))
    half = editor.add("Cast", value, to=ir.DataType.FLOAT16)
    graph.outputs.append(editor.add("Cast", half, to=ir.DataType.FLOAT))
    graph.outputs[0].dtype = ir.DataType.FLOAT
    ir.save(editor.model, tmp_path / "fp16.onnx")
    write_rounding_graph(tmp_path / "fp16.onnx", tmp_path / "rounding.onnx")
    numbers = np.exp(np.random.default_rng(0).uniform(-9, 13, 1_000)).astype(np.float32)
    [found] = open_session(tmp_path / "rounding.onnx", [CPU_PROVIDER]).run(None, {"x": numbers})
    with np.errstate(over="ignore"):
        assert found.tolist() == numbers.astype(np.float16).tolist()
    assert np.isinf(found).any()


def test_the_gate_fails_a_model_whose_activations_overflow_in_fp16(run, tmp_path):
    model = transformers.AutoModelForTokenClassification.from_pretrained(run)
    layer = model.bert.encoder.layer[0]
    with torch.no_grad():
        # Weights that fp16 holds, and a sum that it does not. The next norm takes the scale out.
        for dense in (layer.intermediate.dense, layer.output.dense):
            dense.weight *= 10_000
    model.save_pretrained(tmp_path / "large")
    transformers.AutoTokenizer.from_pretrained(run).save_pretrained(tmp_path / "large")
    manifest = export(tmp_path / "large", data=DEV, out=tmp_path / "bundle")
    assert "fp16" not in manifest.graphs
    assert "failed_runs" in manifest.parity["fp16"].failures()
    write_fp16(tmp_path / "bundle" / "model.onnx", tmp_path / "fp16.onnx")
    weights = onnx.load(tmp_path / "fp16.onnx").graph.initializer
    halves = [
        onnx.numpy_helper.to_array(w) for w in weights if w.data_type == onnx.TensorProto.FLOAT16
    ]
    assert all(np.isfinite(half).all() for half in halves)
