"""What only a GPU can show. `make test-gpu` runs these, and they fail without one."""

import json
import sys

import numpy as np
import onnxruntime
import psutil
import pytest

from surespan import Extractor
from surespan.backends.base import pad_pieces, run_batch
from surespan.backends.onnx import choice, cuda
from surespan.corpus import read_corpus
from surespan.eval.bench.server import local_server
from surespan.pipelines.parity import parity
from tests.support import DEV, ROOT, TRAIN
from tests.support.server import serving

pytestmark = [pytest.mark.gpu, pytest.mark.hub]


@pytest.fixture(scope="module")
def on_gpu(default_bundle):
    return Extractor.load(default_bundle, device="cuda")


def test_both_graphs_pass_their_gates_on_cuda(default_bundle):
    results = parity(f"{default_bundle}-run", default_bundle, data=TRAIN, device="cuda")
    for precision in ("fp32", "fp16"):
        assert (results[precision].passed, results[precision].provider) == (True, cuda.PROVIDER)


def test_no_heavy_operator_falls_back_to_the_cpu(default_bundle, on_gpu, tmp_path):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    graph = default_bundle / "model.fp16.onnx"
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
    found = run_batch(on_gpu.backend, [[1000] * length for length in range(1, 129)])
    assert np.isfinite(np.concatenate(found)).all()


def test_real_exhaustion_of_memory_shrinks_the_batches(default_bundle, monkeypatch, caplog):
    opened = choice.open_session

    def with_little_memory(graph, providers):
        name, options = providers[0]
        return opened(graph, [(name, {**options, "gpu_mem_limit": str(2**30)}), *providers[1:]])

    monkeypatch.setattr(choice, "open_session", with_little_memory)
    backend = Extractor.load(default_bundle, device="cuda").backend
    backend.piece_budget = 2**18
    assert len(run_batch(backend, [[1000] * 128] * 2048)) == 2048
    assert "Out of GPU memory" in caplog.text


def test_the_service_runs_fp16(default_bundle, on_gpu):
    command = [sys.executable, "-m", "surespan", "serve", default_bundle, "--device", "cuda"]
    with serving(command, cwd=ROOT) as client:
        described = client.get("/model").json()
        reply = client.post("/extract", json={"texts": read_corpus(DEV).texts}).json()
    assert (described["provider"], described["precision"]) == (cuda.PROVIDER, "fp16")
    assert sum(len(result["entities"]) for result in reply["results"]) > 200


def test_each_gpu_gets_a_worker(default_bundle):
    command = [sys.executable, "-m", "surespan", "serve", str(default_bundle), "--device", "cuda"]
    with local_server(command) as server:
        children = psutil.Process(server.pid).children()
        workers = [child for child in children if "--worker-id" in child.cmdline()]
    assert len(workers) == len(cuda.find_gpus().memory)
