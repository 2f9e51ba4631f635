import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends import onnx
from surespan.backends.base import plan_batches
from tests.support import edit_json

without_gpu = pytest.mark.skipif(onnx._missing_for_cuda() is None, reason="this machine has a GPU")


@given(st.lists(st.integers(1, 200)), st.integers(1, 600))
def test_batches_hold_every_row_once_by_length_within_the_budget(lengths, budget):
    batches = list(plan_batches(lengths, budget))
    order = [index for batch in batches for index in batch]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[index] for index in order] == sorted(lengths)
    assert all(len(b) == 1 or len(b) * lengths[b[-1]] <= budget for b in batches)


def test_batches_are_filled():
    assert list(plan_batches([10, 50, 10, 10, 50], 100)) == [[0, 2, 3], [1, 4]]


@without_gpu
@pytest.mark.parametrize(
    ("model", "missing"), [("bundle", "NVIDIA|CUDA support"), ("run", "Torch")]
)
def test_cuda_without_a_gpu_says_what_is_missing(request, model, missing):
    with pytest.raises(InputError, match=f"device 'cuda' cannot be used: .*({missing})"):
        Extractor.load(request.getfixturevalue(model), device="cuda")


@without_gpu
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtimes_silent_fallback_to_the_cpu_is_noticed(bundle, monkeypatch, caplog):
    # As on a machine that has a driver and lacks the CUDA libraries.
    monkeypatch.setattr(onnx, "_missing_for_cuda", lambda: None)
    with pytest.raises(InputError, match=r"\[gpu\] extra"):
        Extractor.load(bundle, device="cuda")
    assert Extractor.load(bundle).backend.provider == "CPUExecutionProvider"
    has_cuda_build = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    assert ("Running on the CPU" in caplog.text) == has_cuda_build


def test_a_run_that_the_library_reads_differently_is_refused(run, copy):
    folder = copy(run)
    manifest = read_manifest(folder)
    edit_json(folder / "config.json", lambda config: config.update(hidden_act="relu"))
    write_manifest(folder, manifest)
    with pytest.raises(InputError, match="reference logits move by"):
        Extractor.load(folder)
