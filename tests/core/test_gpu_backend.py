"""The GPU backend's own logic, over a real session on the CPU."""

from threading import Barrier

import pytest

from surespan import Extractor
from surespan.backends.onnx import cuda
from surespan.backends.onnx.failures import gpu_error
from surespan.backends.onnx.on_gpu import GpuBackend
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.backends.overlap import overlapped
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
    backend.shapes, backend.memory, run = [], 10**9, backend._run_padded

    def watched(inputs):
        if inputs["input_ids"].size > backend.memory:
            raise RuntimeError(NO_MEMORY)
        backend.shapes.append(inputs["input_ids"].shape)
        return run(inputs)

    monkeypatch.setattr(backend, "_run_padded", watched)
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
    with pytest.raises(BackendError, match="the GPU is out of memory"):
        bound.extract(TEXTS)


def test_the_budget_follows_the_gpus_memory():
    budgets = [cuda.max_batch_tokens(int(gib * 2**30)) for gib in (1, 4, 14.6, 24, 80)]
    assert budgets == [2048, 4096, 8192, 16_384, 16_384]


def test_long_calls_and_chunks_overlap_with_the_device_and_keep_their_order(
    bound, on_onnx, monkeypatch
):
    monkeypatch.setattr("surespan.extractor._AT_A_TIME", 500)
    assert_same(bound.extract(TEXTS), on_onnx.extract(TEXTS))

    both_running = Barrier(2, timeout=60)
    done = overlapped(lambda n: (both_running.wait(), n)[1], range(6), bound.backend)
    assert list(done) == list(range(6))


def test_it_runs_after_python_has_ended_its_pools(bound, on_onnx):
    bound.backend._thread.shutdown()
    assert_same(bound.extract(TEXTS[:3]), on_onnx.extract(TEXTS[:3]))


def test_a_busy_gpu_is_no_missing_library():
    said = "a.cc:12 CUDA failure 46: CUDA-capable device(s) is/are busy or unavailable ; GPU=0"
    assert "compute mode" in gpu_error(RuntimeError(said)).problem.remedy


def test_an_old_second_card_does_not_cost_the_first_its_workers(monkeypatch):
    cards = [cuda.Card("A100", 2**36, (8, 0)), cuda.Card("P400", 2**31, (6, 1))]
    monkeypatch.setattr(cuda, "find_gpus", lambda: cuda.Gpus(cards))
    monkeypatch.setattr(cuda, "library_problem", lambda: None)
    assert ModelChoice(workers_per_gpu=3).workers() == 3
    assert ModelChoice(device="cpu").workers() == ModelChoice(precision="int8").workers() == 1
