import json
import shutil
from collections import Counter
from pathlib import Path

import onnx
import pytest

from surespan.export import exporters
from surespan.export.precisions import write_fp16
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, tiny, vulkan
from tests.support.graphs import assert_cuts_into_stages, assert_lower_precisions_follow

FUSED_ATTENTION = {"bert", "distilbert", "roberta", "xlm-roberta"}


@pytest.fixture(scope="module", params=tiny.ARCHITECTURES)
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    checkpoint = tiny.save_checkpoint(folder / "checkpoint", request.param)
    manifest = export(checkpoint, data=DEV, out=folder / "bundle", precisions=["fp32"])
    return request.param, folder, manifest


def test_on_the_cuda_provider_nothing_heavy_or_copied_involves_the_cpu(exported, machine, tmp_path):
    architecture, folder, _ = exported
    graphs = [shutil.copy(folder / "bundle" / "model.onnx", tmp_path), tmp_path / "fp16.onnx"]
    write_fp16(Path(graphs[0]), graphs[1])
    for placed in json.loads(machine.python("-m", "tests.cuda.placement", *graphs).stdout):
        on_gpu, on_cpu = placed.values()
        assert not [operator for operator in [*on_gpu, *on_cpu] if operator.startswith("Memcpy")], (
            placed
        )
        assert not {"MatMul", "Softmax", "Attention", "LayerNormalization"} & set(on_cpu)
        if architecture in FUSED_ATTENTION:
            assert (on_gpu["Attention"], on_gpu.get("Softmax")) == (2, None)
    if architecture == "modernbert":
        assert (on_gpu["MultiHeadAttention"], on_gpu.get("Softmax")) == (2, None)


def test_on_webgpu_it_passes_the_gate_with_nothing_heavy_on_the_cpu(
    exported, software_gpu, tmp_path
):
    _, folder, _ = exported
    gate = parity(folder / "checkpoint", folder / "bundle", data=DEV, device="webgpu")["fp32"]
    assert (gate.provider, gate.passed) == ("WebGpuExecutionProvider", True), gate.failures()
    assert gate.entities > 200
    graph = folder / "bundle" / "model.onnx"
    assert vulkan.gap_to_the_cpu(graph, "fp32") < 1e-4
    if "fp16" in software_gpu:
        # On logits, since a random model's entities turn on margins too small for fp16.
        write_fp16(graph, tmp_path / "fp16.onnx")
        assert 0 < vulkan.gap_to_the_cpu(tmp_path / "fp16.onnx", "fp16") < 0.1


def test_export_and_parity(exported):
    architecture, tmp_path, manifest = exported
    checkpoint, gate = tmp_path / "checkpoint", manifest.parity["fp32"]
    assert gate.entities > 200
    assert gate.checks["agreement"].value >= 0.999
    assert parity(checkpoint, tmp_path / "bundle", data=DEV)["fp32"].passed

    graph = onnx.load(tmp_path / "bundle" / "model.onnx").graph
    operators = Counter(node.op_type for node in graph.node)
    if architecture in FUSED_ATTENTION:
        assert (operators["Attention"], operators["Softmax"]) == (2, 0)
    assert_lower_precisions_follow(tmp_path / "bundle")
    assert_cuts_into_stages(checkpoint, tmp_path / "bundle")


def test_a_model_too_large_for_one_file_keeps_its_weights_beside_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr(exporters, "_LARGEST_SINGLE_FILE", 0)
    manifest = export(run, data=DEV, out=tmp_path, precisions=["fp16"])
    assert {"model.onnx.data", "model.fp16.onnx.data"} < set(manifest.files)
    assert [result.passed for result in parity(run, tmp_path, data=DEV).values()] == [True, True]


def test_a_bundle_holds_no_path_of_the_machine_that_made_it(full_bundle):
    for path in full_bundle.iterdir():
        for local in (ROOT, full_bundle.parent, "site-packages"):
            assert str(local).encode() not in path.read_bytes()
