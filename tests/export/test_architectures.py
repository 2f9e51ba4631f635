from collections import Counter

import onnx
import pytest

from surespan.export import exporters
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, tiny
from tests.support.graphs import assert_lower_precisions_follow

FUSED_ATTENTION = {"bert", "distilbert", "roberta", "xlm-roberta"}


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_export_and_parity(tmp_path, architecture):
    checkpoint = tiny.save_checkpoint(tmp_path / "checkpoint", architecture)
    gate = export(checkpoint, data=DEV, out=tmp_path / "bundle", precisions=["fp32"]).parity["fp32"]
    assert gate.entities > 200
    assert gate.checks["agreement"].value >= 0.999
    assert parity(checkpoint, tmp_path / "bundle", data=DEV)["fp32"].passed

    graph = onnx.load(tmp_path / "bundle" / "model.onnx").graph
    operators = Counter(node.op_type for node in graph.node)
    if architecture in FUSED_ATTENTION:
        assert (operators["Attention"], operators["Softmax"]) == (2, 0)
    assert_lower_precisions_follow(tmp_path / "bundle")


def test_a_model_too_large_for_one_file_keeps_its_weights_beside_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr(exporters, "_LARGEST_SINGLE_FILE", 0)
    manifest = export(run, data=DEV, out=tmp_path, precisions=["fp16"])
    assert {"model.onnx.data", "model.fp16.onnx.data"} < set(manifest.files)
    assert [result.passed for result in parity(run, tmp_path, data=DEV).values()] == [True, True]


def test_a_bundle_holds_no_path_of_the_machine_that_made_it(full_bundle):
    for path in full_bundle.iterdir():
        for local in (ROOT, full_bundle.parent, "site-packages"):
            assert str(local).encode() not in path.read_bytes()
