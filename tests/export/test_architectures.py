from collections import Counter

import onnx
import pytest

from surespan.export import exporters
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, tiny

FUSED_ATTENTION = {"bert", "distilbert", "roberta", "xlm-roberta"}


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_export_and_parity(tmp_path, architecture):
    checkpoint = tiny.save_checkpoint(tmp_path / "checkpoint", architecture)
    gate = export(checkpoint, data=DEV, out=tmp_path / "bundle").parity["fp32"]
    assert gate.entities > 200
    assert gate.checks["agreement"].value >= 0.999
    assert parity(checkpoint, tmp_path / "bundle", data=DEV)["fp32"].passed

    graph = onnx.load(tmp_path / "bundle" / "model.onnx").graph
    operators = Counter(node.op_type for node in graph.node)
    if architecture in FUSED_ATTENTION:
        assert (operators["Attention"], operators["Softmax"]) == (2, 0)


def test_a_model_too_large_for_one_file_keeps_its_weights_beside_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr(exporters, "_LARGEST_SINGLE_FILE", 0)
    manifest = export(run, data=DEV, out=tmp_path)
    assert "model.onnx.data" in manifest.files
    assert parity(run, tmp_path, data=DEV)["fp32"].passed


def test_a_bundle_holds_no_path_of_the_machine_that_made_it(bundle):
    for path in bundle.iterdir():
        for local in (ROOT, bundle.parent, "site-packages"):
            assert str(local).encode() not in path.read_bytes()
