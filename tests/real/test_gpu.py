"""What only a GPU can show. `make test-gpu` runs these, and they fail without one."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import psutil
import pytest

from surespan import Extractor
from surespan.artifacts.locate import locate, weights_of
from surespan.backends.backend import Backend
from surespan.backends.base import pad_pieces
from surespan.backends.onnx import choice, cuda
from surespan.backends.references import largest_gap
from surespan.corpus import read_corpus
from surespan.eval.bench.server import local_server
from surespan.export.precisions import write_fp16
from surespan.pipelines.calibrate import apply_preset
from surespan.pipelines.export import export
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, TRAIN, tiny
from tests.support.server import serving

pytestmark = [pytest.mark.gpu, pytest.mark.hub]


@pytest.fixture(scope="module")
def bert_bundle(tmp_path_factory):
    """A BERT with one stage, exported here."""
    folder = tmp_path_factory.mktemp("bert")
    preset = ROOT / "recipes" / "bert-base-NER.calibration.json"
    apply_preset(weights_of(locate("bert-base-ner")), preset=preset, out=folder / "bert-run")
    export(folder / "bert-run", data=TRAIN, out=folder / "bert", precisions=["fp16"], device="cpu")
    return folder / "bert"


@pytest.fixture(scope="module")
def on_gpu(bert_bundle):
    return Extractor.load(bert_bundle, device="cuda")


def test_both_graphs_pass_their_gates_on_cuda(bert_bundle):
    results = parity(f"{bert_bundle}-run", bert_bundle, data=TRAIN, device="cuda")
    for precision in ("fp32", "fp16"):
        assert (results[precision].passed, results[precision].provider) == (True, cuda.PROVIDER)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_each_architecture_follows_pytorch(tmp_path, architecture):
    """fp16 on logits, since a random model's entities turn on margins too small for the gate."""
    checkpoint, bundle = tiny.save_checkpoint(tmp_path / "run", architecture), tmp_path / "bundle"
    gate = export(checkpoint, data=DEV, out=bundle, precisions=["fp32"], device="cuda").parity
    assert gate["fp32"].provider == cuda.PROVIDER

    write_fp16(bundle / "model.onnx", tmp_path / "fp16.onnx")
    half = choice.open_graph({"fp16": tmp_path / "fp16.onnx"}, device="cuda", window=128)
    original = Extractor.load(checkpoint, device="cpu")
    half.may_pad = original.backend.may_pad
    rows = original.encode([*read_corpus(DEV).texts, "Rio", "to Rio and " * 100]).rows
    expected = np.concatenate(original.backend.run(rows).logits)
    found = np.concatenate(Backend(half).run(rows).logits)
    assert 0 < np.abs(found - expected).mean() < 0.003 * expected.std()


@pytest.mark.parametrize(("precision", "most"), [("fp32", 1e-3), ("fp16", 0.1)])
def test_batch_mates_move_logits_only_by_rounding(bert_bundle, precision, most):
    extractor = Extractor.load(bert_bundle, "cuda", precision)
    assert extractor.backend.may_pad
    rows = extractor.encode([*read_corpus(DEV).texts, "Rio", "to Rio and " * 100]).rows
    alone = [extractor.backend.run_batch([row]).logits[0] for row in rows]
    assert largest_gap(alone, extractor.backend.run_batch(rows).logits) < most


def test_threads_get_the_answers_of_a_single_caller(on_gpu):
    texts = read_corpus(TRAIN).texts
    calls = [texts[start : start + 1 + start % 40] for start in range(len(texts))]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(on_gpu.extract, calls)) == list(map(on_gpu.extract, calls))


def test_no_heavy_operator_falls_back_to_the_cpu(bert_bundle, on_gpu, tmp_path):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    graph = bert_bundle / "model.fp16.onnx"
    session = onnxruntime.InferenceSession(graph, options, providers=[cuda.PROVIDER])
    pieces, mask = pad_pieces([reference.pieces for reference in on_gpu.manifest.references])
    session.run(None, {"input_ids": pieces, "attention_mask": mask})
    events = json.loads((tmp_path / session.end_profiling()).read_text())
    placed = {(e["args"]["op_name"], e["args"]["provider"]) for e in events if e["cat"] == "Node"}
    heavy = {"Attention", "MatMul", "BiasGelu", "SkipLayerNormalization"}
    assert {pair for pair in placed if pair[0] in heavy} == {(op, cuda.PROVIDER) for op in heavy}


def test_every_shape_runs_and_mixed_lengths_are_finite(on_gpu):
    assert on_gpu.backend.precision == "fp16"
    on_gpu.backend.warm_up()
    found = on_gpu.backend.run_batch([[1000] * length for length in range(1, 129)]).logits
    assert np.isfinite(np.concatenate(found)).all()


def test_real_exhaustion_of_memory_shrinks_the_batches(bert_bundle, monkeypatch, caplog):
    opened = cuda.open_session

    def with_little_memory(graph, providers):
        name, options = providers[0]
        return opened(graph, [(name, {**options, "gpu_mem_limit": str(2**30)}), *providers[1:]])

    monkeypatch.setattr(cuda, "open_session", with_little_memory)
    backend = Extractor.load(bert_bundle, device="cuda").backend
    backend.stage(0).max_batch_tokens = 2**18
    assert len(backend.run_batch([[1000] * 128] * 2048).logits) == 2048
    assert "Out of GPU memory" in caplog.text


def test_the_service_runs_fp16(bert_bundle, on_gpu):
    command = [sys.executable, "-m", "surespan", "serve", bert_bundle, "--device", "cuda"]
    with serving(command, cwd=ROOT) as client:
        described = client.get("/model").json()
        reply = client.post("/extract", json={"texts": read_corpus(DEV).texts}).json()
    assert (described["provider"], described["precision"]) == (cuda.PROVIDER, "fp16")
    assert sum(len(result["entities"]) for result in reply["results"]) > 200


def test_each_gpu_gets_a_worker(bert_bundle):
    command = [sys.executable, "-m", "surespan", "serve", str(bert_bundle), "--device", "cuda"]
    with local_server(command) as server:
        children = psutil.Process(server.pid).children()
        workers = [child for child in children if "--worker-id" in child.cmdline()]
    assert len(workers) == len(cuda.find_gpus().cards)
