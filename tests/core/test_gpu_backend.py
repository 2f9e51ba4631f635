"""The GPU stage's own logic, over a real session on the CPU."""

from dataclasses import replace
from threading import Barrier

import pytest

from surespan import Extractor
from surespan.backends.backend import Backend
from surespan.backends.onnx import choice, cuda
from surespan.backends.onnx.on_gpu import GpuStage, batch_budget
from surespan.backends.onnx.provider import Gpu, Survey
from surespan.backends.onnx.session import CPU_PROVIDER, open_session
from surespan.backends.overlap import overlapped
from surespan.corpus import read_corpus
from surespan.errors import BackendError
from surespan.serving.settings import ModelChoice
from tests.support import DEV, confidences, spans

TEXTS = [*read_corpus(DEV).texts, "Rio", "to Rio and " * 100]
NO_MEMORY = "BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer"


@pytest.fixture
def stage(bundle, monkeypatch):
    session = open_session(bundle / "model.onnx", [CPU_PROVIDER])
    stage = GpuStage(cuda.CUDA, session, "fp32", window=128, max_batch_tokens=2048)
    stage.shapes, stage.memory, run = [], 10**9, stage._run_padded

    def watched(inputs):
        if inputs["input_ids"].size > stage.memory:
            raise RuntimeError(NO_MEMORY)
        stage.shapes.append(inputs["input_ids"].shape)
        return run(inputs)

    monkeypatch.setattr(stage, "_run_padded", watched)
    return stage


@pytest.fixture
def bound(stage, on_onnx):
    return Extractor(on_onnx.manifest, on_onnx.encoder.tokenizer, Backend(stage))


def assert_same(found, expected):
    assert spans(found) == spans(expected)
    assert confidences(found) == pytest.approx(confidences(expected), abs=1e-4)


def test_it_runs_only_the_shapes_that_it_warmed_up_on(stage, bound, on_onnx):
    stage.warm_up()
    warm = set(stage.shapes)
    assert len(warm) == 26
    assert max(rows * length for rows, length in warm) == 2048
    for count in (1, 3, 50, len(TEXTS)):
        assert_same(bound.extract(TEXTS[-count:]), on_onnx.extract(TEXTS[-count:]))
    assert set(stage.shapes) == warm


def test_batches_shrink_when_memory_runs_out(stage, bound, on_onnx, caplog):
    stage.memory = 300
    assert_same(bound.extract(TEXTS), on_onnx.extract(TEXTS))
    assert caplog.text.count("Out of GPU memory") == 3

    stage.memory, stage._shrunk_until = 10**9, 0
    bound.extract(TEXTS)
    assert max(rows * length for rows, length in stage.shapes) == 2048


def test_no_memory_for_one_row_is_an_error(stage, bound):
    stage.memory = 0
    with pytest.raises(BackendError, match="the GPU is out of memory"):
        bound.extract(TEXTS)


def test_one_more_record_is_one_more_provider(full_bundle, on_onnx, monkeypatch):
    """A provider that really runs on the CPU, listed after CUDA's."""
    another = replace(
        cuda.CUDA,
        precisions=("fp32",),
        max_batch_tokens=4096,
        max_padding_share=0.3,
        survey=lambda: Survey(gpus=[Gpu("Other", 2**36, "1", None)] * 2),
        open_session=lambda graph, _: open_session(graph, [CPU_PROVIDER]),
    )
    missing = replace(cuda.CUDA, survey=lambda: Survey(problems=[cuda.NO_DRIVER]))
    monkeypatch.setattr(choice, "GPU_PROVIDERS", (missing, another))
    extractor = Extractor.load(full_bundle)
    backend = extractor.backend
    assert (backend.is_gpu, backend.precision) == (True, "fp32")
    assert (backend.max_batch_tokens, backend.stages[0].max_padding_share) == (4096, 0.3)
    assert_same(extractor.extract(TEXTS), on_onnx.extract(TEXTS))
    assert (choice.count_gpus(), choice.count_gpus("auto", "fp16")) == (2, 0)


def test_the_budget_follows_the_gpus_memory():
    budgets = [batch_budget(cuda.CUDA, int(gib * 2**30)) for gib in (1, 4, 14.6, 24, 80)]
    assert budgets == [2048, 4096, 8192, 16_384, 16_384]


def test_long_calls_and_chunks_overlap_with_the_device_and_keep_their_order(
    bound, on_onnx, monkeypatch
):
    monkeypatch.setattr("surespan.extractor._AT_A_TIME", 500)
    assert_same(bound.extract(TEXTS), on_onnx.extract(TEXTS))

    both_running = Barrier(2, timeout=60)
    done = overlapped(lambda n: (both_running.wait(), n)[1], range(6), bound.backend)
    assert list(done) == list(range(6))


def test_it_runs_after_python_has_ended_its_pools(stage, bound, on_onnx):
    stage._thread.shutdown()
    assert_same(bound.extract(TEXTS[:3]), on_onnx.extract(TEXTS[:3]))


def test_a_busy_gpu_is_no_missing_library():
    said = "a.cc:12 CUDA failure 46: CUDA-capable device(s) is/are busy or unavailable ; GPU=0"
    assert "compute mode" in cuda.CUDA.explain_error(RuntimeError(said)).problem.remedy


def test_an_old_second_card_does_not_cost_the_first_its_workers(monkeypatch):
    cards = [cuda.Card("A100", 2**36, (8, 0)), cuda.Card("P400", 2**31, (6, 1))]
    monkeypatch.setattr(cuda, "find_gpus", lambda: cuda.Gpus(cards))
    monkeypatch.setattr(cuda, "library_problem", lambda: None)
    assert ModelChoice(workers_per_gpu=3).workers() == 3
    assert ModelChoice(device="cpu").workers() == ModelChoice(precision="int8").workers() == 1
