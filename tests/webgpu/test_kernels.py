"""WebGPU's real kernels, on a software driver. tests/export has the test of each architecture."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx_ir as ir
import pytest

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.onnx import choice, cuda, webgpu
from surespan.backends.onnx.editing import Editor, constant_of
from surespan.corpus import read_corpus
from surespan.pipelines.parity import parity
from tests.support import DEV, RELEASED, confidences, spans
from tests.support.server import assert_answers_as, serving

pytestmark = pytest.mark.usefixtures("software_gpu")

PROVIDER = "WebGpuExecutionProvider"
TEXTS = read_corpus(DEV).texts[:20]
V2 = RELEASED.with_name("v2")


def edit_graphs(folder, precisions, change):
    manifest = read_manifest(folder)
    for precision in precisions:
        graph = folder / manifest.graphs[precision][manifest.stages[-1].graph]
        editor = Editor(ir.load(graph), prefix="broken")
        change(editor)
        editor.finish()
        ir.save(editor.model, graph)
    write_manifest(folder, manifest)
    return folder


def ignore_the_mask(editor):
    mask = editor.input("attention_mask")
    ones = editor.add("Max", None, editor.constant(np.int64(1)))
    mask.replace_all_uses_with(ones)
    ones.producer().replace_input_with(0, mask)


def double_a_matrix(editor):
    [*_, (node, weights)] = editor.encoder_products()
    assert constant_of(node.inputs[1]).dtype == np.float16
    node.replace_input_with(1, editor.constant(-2 * weights))


def assert_rounds_only(result):
    """Among so few entities, one that another CPU's rounding flips would fail fp16's F1 limit."""
    assert result.checks["agreement"].value > 0.98
    assert result.checks["confidence_change"].passed
    assert result.checks["padding_leaks"].passed


def test_a_trained_tagger_passes_the_gate_in_each_precision(run, full_bundle, software_gpu):
    results = parity(run, full_bundle, data=DEV, device="webgpu")
    assert results["fp32"].passed, results["fp32"].failures()
    assert_rounds_only(results[software_gpu[-1]])
    # The CPU takes what the adapter cannot run, and the result says so.
    on_webgpu = [name for name, result in results.items() if result.provider == PROVIDER]
    assert sorted(on_webgpu) == sorted(software_gpu)


@pytest.mark.parametrize("stored", [RELEASED / "mrc", V2 / "cascade"], ids=["mrc", "cascade"])
def test_stored_bundles_of_the_other_kinds_pass_the_gate(stored, software_gpu):
    data = stored.with_name("dev.jsonl")
    results = parity(f"{stored}-run", f"{stored}-bundle", data=data, device="webgpu")
    assert results["fp32"].passed, results["fp32"].failures()
    assert results["fp32"].entities > 0
    for precision in software_gpu:
        assert results[precision].provider == PROVIDER
        assert_rounds_only(results[precision])


def test_a_graph_with_a_broken_mask_fails_the_gate(cli, run, full_bundle, copy, software_gpu):
    broken = edit_graphs(copy(full_bundle), software_gpu, ignore_the_mask)
    result = cli("parity", run, broken, "--data", DEV, "--device", "webgpu", "--json")
    graphs = json.loads(result.out)["graphs"]
    assert result.code == 1
    for precision in software_gpu:
        assert graphs[precision]["provider"] == PROVIDER
        assert not graphs[precision]["checks"]["padding_leaks"]["passed"]


def test_fp16_is_served_only_once_its_references_agree(
    cli, full_bundle, on_onnx, copy, software_gpu, caplog, monkeypatch
):
    if "fp16" not in software_gpu:
        pytest.skip("SwiftShader has no fp16. `make vulkan` installs a driver that has")
    assert Extractor.load(full_bundle, "webgpu").backend.precision == "fp32"
    assert Extractor.load(full_bundle, "webgpu", "fp16").backend.precision == "fp16"
    wrong = edit_graphs(copy(full_bundle), ["fp16"], double_a_matrix)
    with pytest.raises(InputError, match=r"reference logits move by .* in fp16"):
        Extractor.load(wrong, "webgpu", "fp16")

    # CUDA prefers fp16, and has no kernels here to show that it retreats.
    as_cuda = replace(webgpu.WEBGPU, precisions=cuda.CUDA.precisions)
    monkeypatch.setattr(choice, "GPU_PROVIDERS", (as_cuda,))
    extractor = Extractor.load(wrong, "webgpu")
    assert (extractor.backend.provider, extractor.backend.precision) == (PROVIDER, "fp32")
    assert "Running in fp32, because fp16 failed" in caplog.text
    assert spans(extractor.extract(TEXTS)) == spans(on_onnx.extract(TEXTS))
    found = json.loads(cli("doctor", wrong, "--device", "webgpu", "--json").out)
    assert (found["precision"], found["can_run"], len(found["problems"])) == ("fp32", True, 1)


def test_auto_does_not_choose_it(full_bundle):
    assert Extractor.load(full_bundle).backend.device == "cpu"


def test_threads_and_models_share_the_adapter(bundle, on_onnx):
    models = [Extractor.load(bundle, "webgpu") for _ in range(2)]
    expected = on_onnx.extract(TEXTS)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda model: model.extract(TEXTS), 2 * models):
            assert spans(found) == spans(expected)
            assert confidences(found) == pytest.approx(confidences(expected), abs=1e-4)


def test_the_service_answers_as_the_cpu_does(bundle, on_onnx, tmp_path):
    command = [sys.executable, "-m", "surespan", "serve", bundle, "--device", "webgpu"]
    with serving(command, cwd=tmp_path) as client:
        assert client.get("/model").json()["provider"] == PROVIDER
        assert_answers_as(client, on_onnx, TEXTS)


def test_doctor_names_the_driver_and_does_not_time_software(cli, bundle, tmp_path):
    found = json.loads(cli("doctor", "--device", "webgpu", "--json").out)
    assert (found["device"], found["provider"], found["problems"]) == ("webgpu", PROVIDER, [])
    report = tmp_path / "report.md"
    assert cli("doctor", bundle, "--device", "webgpu", "--report", report).code == 0
    written = report.read_text()
    assert "| fp32 | 100.00 | 0.00 | 0.00 |" in written
    assert found["driver"].split()[0] in written
    assert "sentences/s" not in written
