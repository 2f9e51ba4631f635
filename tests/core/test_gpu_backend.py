"""The GPU backend's own logic, over a real session on the CPU."""

import pytest

from surespan import Extractor
from surespan.backends.onnx import cuda
from surespan.backends.onnx.on_gpu import GpuBackend
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.corpus import read_corpus
from surespan.errors import BackendError
from surespan.serving.settings import ModelChoice
from tests.support import DEV, confidences, spans

TEXTS = [*read_corpus(DEV).texts, "Rio", "to Rio and " * 100]
NO_MEMORY = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer"


@pytest.fixture
def bound(bundle, on_onnx, monkeypatch):
    session = open_session(bundle / "model.onnx", [CPU_PROVIDER])
    backend = GpuBackend(session, "fp32", window=128, max_batch_tokens=2048)
    backend.shapes, backend.memory, run = [], 10**9, backend._run_bound

    def watched(inputs):
        if inputs["input_ids"].size > backend.memory:
            raise RuntimeError(NO_MEMORY)
        backend.shapes.append(inputs["input_ids"].shape)
        return run(inputs)

    monkeypatch.setattr(backend, "_run_bound", watched)
    return Extractor(on_onnx.manifest, on_onnx.encoder.tokenizer, backend)


def assert_same(found, expected):
    assert spans(found) == spans(expected)
    assert confidences(found) == pytest.approx(confidences(expected), abs=1e-4)


def test_it_runs_only_the_shapes_that_it_warmed_up_on(bound, on_onnx):
    bound.backend.warm_up()
    warm = set(bound.backend.shapes)
    assert len(warm) == 26
    assert max(rows * length for rows, length in warm) == 2048
    for count in (1, 3, 50, len(TEXTS)):
        assert_same(bound.extract(TEXTS[-count:]), on_onnx.extract(TEXTS[-count:]))
    assert set(bound.backend.shapes) == warm


def test_batches_shrink_when_memory_runs_out(bound, on_onnx, caplog):
    bound.backend.memory = 300
    assert_same(bound.extract(TEXTS), on_onnx.extract(TEXTS))
    assert caplog.text.count("Out of GPU memory") == 3

    bound.backend.memory, bound.backend._shrunk_until = 10**9, 0
    bound.extract(TEXTS)
    assert max(rows * length for rows, length in bound.backend.shapes) == 2048


def test_no_memory_for_one_row_is_an_error(bound):
    bound.backend.memory = 0
    with pytest.raises(BackendError, match="Failed to allocate"):
        bound.extract(TEXTS)


def test_the_budget_follows_the_gpus_memory():
    budgets = [cuda.max_batch_tokens(int(gib * 2**30)) for gib in (1, 4, 14.6, 24, 80)]
    assert budgets == [2048, 4096, 8192, 16_384, 16_384]


@pytest.mark.parametrize(
    ("gpus", "choice", "workers"),
    [(4, {}, 4), (0, {}, 1), (4, {"device": "cpu"}, 1), (4, {"precision": "int8"}, 1)],
)
def test_one_worker_for_each_gpu(monkeypatch, gpus, choice, workers):
    monkeypatch.setattr(cuda, "find_gpus", lambda: cuda.Gpus([2**34] * gpus))
    assert ModelChoice(**choice).workers() == workers
