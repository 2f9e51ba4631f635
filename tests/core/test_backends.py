import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import get_args

import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Extractor, InputError
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.backends.base import Device, plan_batches
from surespan.backends.onnx import choice, cuda
from surespan.backends.references import largest_gap
from surespan.corpus import read_corpus
from tests.support import DEV, confidences, edit_json

without_gpu = pytest.mark.skipif(not cuda.find_gpus().problem, reason="this machine has a GPU")


@given(st.lists(st.integers(1, 200)), st.integers(1, 600))
def test_batches_hold_every_row_once_by_length_within_the_budget(lengths, budget):
    batches = list(plan_batches(lengths, budget))
    order = [index for batch in batches for index in batch]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[index] for index in order] == sorted(lengths)
    assert all(len(b) == 1 or len(b) * lengths[b[-1]] <= budget for b in batches)


def test_batches_are_filled():
    assert list(plan_batches([10, 50, 10, 10, 50], 100)) == [[0, 2, 3], [1, 4]]
    assert list(plan_batches([10, 11, 10], 100, may_pad=False)) == [[0, 2], [1]]


def test_every_device_has_one_provider():
    devices = [provider.device for provider in (choice.CPU, *choice.GPU_PROVIDERS)]
    assert ["auto", *devices] == list(get_args(Device))


@pytest.mark.parametrize(
    ("device", "precision", "has_gpu", "chosen"),
    [
        ("auto", "auto", True, "cuda"),
        ("auto", "int8", True, "cpu"),
        ("auto", "fp16", False, "cpu"),
        ("cpu", "auto", True, "cpu"),
        ("cuda", "int8", False, "cuda"),
    ],
)
def test_a_provider_is_chosen_for_other_machines(device, precision, has_gpu, chosen):
    assert choice.choose_provider(device, precision, has_gpu=has_gpu).device == chosen


@without_gpu
@pytest.mark.parametrize(
    ("model", "missing"), [("bundle", "NVIDIA|CUDA support|hides"), ("run", "Torch")]
)
def test_cuda_without_a_gpu_says_what_is_missing(request, model, missing):
    with pytest.raises(InputError, match=f"device 'cuda' cannot be used: .*({missing})"):
        Extractor.load(request.getfixturevalue(model), device="cuda")


@pytest.mark.skipif(bool(cuda.find_gpus().driver_cuda), reason="this machine has a driver")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_onnx_runtimes_silent_fallback_to_the_cpu_is_noticed(full_bundle, monkeypatch, caplog):
    # Our own checks pass, with NVIDIA's wheels or without, and yet the provider cannot load.
    monkeypatch.setattr(cuda, "find_gpus", lambda: cuda.Gpus([cuda.Card("L4", 2**34, (8, 9))]))
    monkeypatch.setattr(cuda, "library_problem", lambda: None)
    with pytest.raises(InputError, match=r"could not load its CUDA provider.*\[gpu\] extra"):
        Extractor.load(full_bundle, device="cuda")
    backend = Extractor.load(full_bundle).backend
    assert (backend.provider, backend.precision) == ("CPUExecutionProvider", "int8")
    has_cuda_build = "CUDAExecutionProvider" in onnxruntime.get_available_providers()
    assert ("Running on the CPU" in caplog.text) == has_cuda_build


def test_a_run_that_the_library_reads_differently_is_refused(run, copy):
    folder = copy(run)
    manifest = read_manifest(folder)
    edit_json(folder / "config.json", lambda config: config.update(hidden_act="relu"))
    write_manifest(folder, manifest)
    with pytest.raises(InputError, match="reference logits move by"):
        Extractor.load(folder)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_parallel_batches_give_the_logits_of_one_thread(full_bundle, monkeypatch, precision):
    found = []
    for threads in ("1", "3"):
        monkeypatch.setenv("SURESPAN_THREADS", threads)
        extractor = Extractor.load(full_bundle, "cpu", precision)
        rows = extractor.encode(read_corpus(DEV).texts).rows
        found.append(extractor.backend.run(rows).logits)
    [stage] = extractor.backend.stages
    assert stage._single_thread_session is not stage._session
    assert largest_gap(*found) < 1e-5


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_parallel_batches_map_the_same_weights_and_leave_no_file(
    full_bundle, monkeypatch, tmp_path
):
    monkeypatch.setenv("SURESPAN_THREADS", "2")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    extractor = Extractor.load(full_bundle, "cpu", "int8")
    maps = Path("/proc/self/maps").read_text().splitlines()
    mapped = Counter(tuple(line.split()[2:5]) for line in maps if str(tmp_path) in line)
    assert min(mapped.values()) >= 2
    assert not list(tmp_path.iterdir())
    assert any(extractor.extract(read_corpus(DEV).texts))


def test_with_no_temporary_folder_it_says_so_and_answers_alike(full_bundle, monkeypatch, caplog):
    monkeypatch.setenv("SURESPAN_THREADS", "2")
    texts = read_corpus(DEV).texts
    expected = Extractor.load(full_bundle, "cpu").extract(texts)
    monkeypatch.setattr(tempfile, "tempdir", str(full_bundle / "missing"))
    assert Extractor.load(full_bundle, "cpu").extract(texts) == expected
    assert "held twice" in caplog.text


@pytest.mark.parametrize("replaced", [True, False])
def test_a_loaded_bundle_outlives_its_files(full_bundle, copy, monkeypatch, replaced):
    monkeypatch.setenv("SURESPAN_THREADS", "2")
    folder, texts = copy(full_bundle), read_corpus(DEV).texts
    expected, extractor = (Extractor.load(f, "cpu", "fp32") for f in (full_bundle, folder))
    (folder / "model.int8.onnx").replace(folder / "model.onnx")
    if not replaced:
        (folder / "model.onnx").unlink()
    assert confidences(extractor.extract(texts)) == pytest.approx(
        confidences(expected.extract(texts)), abs=1e-5
    )
