"""ONNX Runtime's real CUDA provider, on stand-ins for NVIDIA's libraries."""

import contextlib
import json
import sys
import time

import httpx
import psutil
import pytest

from tests.support import ROOT
from tests.support.server import serving

LOAD = """
import sys
from surespan import Extractor, InputError
for device in ("auto", "cuda"):
    try:
        print(Extractor.load(sys.argv[1], device).backend.provider)
    except InputError as error:
        print(error)
from surespan.serving.settings import ModelChoice
print(ModelChoice().workers())
"""


def doctor(machine, *arguments, **settings):
    result = machine.python("-m", "surespan", "doctor", *arguments, "--json", **settings)
    return result.returncode, json.loads(result.stdout)


def served(machine, bundle, **settings):
    command = [sys.executable, "-m", "surespan", "serve", bundle, "--device", "cuda"]
    environment = {k: v for k, v in settings.items() if k.isupper()}
    stand_ins = machine.environment(**{k: v for k, v in settings.items() if k.islower()})
    return serving(command, cwd=ROOT, **stand_ins, **environment)


@pytest.mark.parametrize(
    ("settings", "cause", "remedy", "workers"),
    [
        ({"without": "libcudnn"}, "cuDNN is not installed", "[gpu] extra", 1),
        ({"without": "libcublas"}, "CUDA is not installed", "[gpu] extra", 1),
        ({"driver": 12080}, "runs CUDA 12.8", "driver to 580", 1),
        ({"capability": 70}, "capability 7.0", "choose another", 1),
        ({"capability": 100}, "capability 10.0", "a build of onnxruntime-gpu", 1),
        ({"free_bytes": 1000}, "out of memory", "nvidia-smi", 4),
    ],
    ids=["no cuDNN", "no CUDA", "old driver", "old card", "B200", "no memory"],
)
def test_auto_falls_back_and_cuda_fails_with_the_true_cause(
    machine, zeros, settings, cause, remedy, workers
):
    result = machine.python("-c", LOAD, zeros, gpus=4, **settings)
    automatic, refusal, count = result.stdout.splitlines()
    assert (automatic, int(count)) == ("CPUExecutionProvider", workers)
    code, found = doctor(machine, zeros, **settings)
    assert (code, found["device"], found["precision"]) == (0, "cpu", "int8")
    [problem] = found["problems"]
    for message in (result.stderr, refusal, "{cause}. {remedy}".format(**problem)):
        assert cause in message
        assert remedy in message
        assert "export" not in message.lower()


def test_doctor_on_a_sound_machine_on_none_and_on_wrong_numbers(machine, zeros, full_bundle):
    code, found = doctor(machine, gpus=2)
    assert (code, found["device"], found["problems"]) == (0, "cuda", [])
    assert [gpu["capability"] for gpu in found["gpus"]] == ["9.0", "9.0"]
    code, found = doctor(machine, without="libcuda")
    assert (code, found["device"]) == (0, "cpu")
    assert "no NVIDIA driver" in found["problems"][0]["cause"]
    code, found = doctor(machine, full_bundle)
    in_fp16, in_fp32 = found["problems"]
    assert (code, found["precision"]) == (1, "fp32")
    assert "in fp16, over the limit" in in_fp16["cause"]
    assert "in fp32, over the limit" in in_fp32["cause"]


def test_doctors_report_measures_each_graph(cli, full_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.eval.bench.device_report._TEXTS", 40)
    assert cli("doctor", full_bundle, "--report", tmp_path / "report.md").code == 0
    lines = (tmp_path / "report.md").read_text().splitlines()
    rows = {cells[0]: cells[1:] for cells in (line.strip("| ").split(" | ") for line in lines)}
    assert rows["fp32"][:2] == ["100.00", "0.00"]
    assert float(rows["int8"][0]) > 90
    assert float(rows["int8"][2]) > 0
    milliseconds, speed, waiting = rows["surespan int8 on cpu"]
    assert min(float(milliseconds), float(speed.replace(",", ""))) > 0
    assert 0 < float(waiting) < 100
    assert "Name a bundle" in cli("doctor", "--report", tmp_path / "report.md").err


def test_doctors_report_replaces_another_file_only_when_told_to(cli, bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("surespan.eval.bench.device_report._TEXTS", 40)
    notes = tmp_path / "notes.md"
    notes.write_text("### My notes\n")
    refused = cli("doctor", bundle, "--report", notes)
    assert (refused.code, notes.read_text()) == (2, "### My notes\n")
    assert "names a folder" in cli("doctor", bundle, "--report", f"{tmp_path}/new/").err
    assert cli("doctor", bundle, "--report", notes, "--overwrite").code == 0
    assert "sentences/s" in notes.read_text()
    assert cli("doctor", bundle, "--report", notes).code == 0


def test_gpus_that_the_user_has_hidden_bring_no_warning(machine, zeros, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = machine.python("-c", LOAD, zeros, gpus=0)
    automatic, refusal, _ = result.stdout.splitlines()
    assert (automatic, "Running on the CPU" in result.stderr) == ("CPUExecutionProvider", False)
    assert "hides every GPU" in refusal


def test_threads_share_one_stream_and_batches_shrink_when_memory_runs_out(machine, zeros):
    script = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
from surespan import Extractor
extractor = Extractor.load(sys.argv[1], "cuda")
with ThreadPoolExecutor(8) as pool:
    list(pool.map(extractor.extract, [["to Rio"] * count for count in range(1, 40)]))
os.environ["STUB_FREE_BYTES"] = "0"
print(len(extractor.extract(["to Rio and " * 30] * 200)))
"""
    result = machine.python("-c", script, zeros)
    assert result.stdout == "200\n"
    assert "Out of GPU memory" in result.stderr
    assert len(machine.events("thread_on_gpu")) == 1


def test_a_server_is_warm_when_ready_and_replaces_a_worker_whose_context_is_lost(machine, zeros):
    def ask(texts):
        return client.post("/extract", json={"texts": texts}, headers={"connection": "close"})

    with served(machine, zeros) as client:
        described = client.get("/model").json()
        assert (described["provider"], described["precision"]) == ("CUDAExecutionProvider", "fp16")
        plans = machine.events("plan")
        for count, words in ((1, 1), (7, 10), (200, 5), (40, 100)):
            ask(["to Rio " * words] * count).raise_for_status()
        assert machine.events("plan") == plans != []

        machine.ruin_a_context()
        assert "context is lost" in ask(["Rio"]).json()["error"]["message"]
        for _ in range(600):
            with contextlib.suppress(httpx.TransportError):
                if ask(["Rio"]).is_success:
                    break
            time.sleep(0.1)
        assert ask(["Rio"]).is_success
        workers = {pid for pid, _ in machine.events("thread_on_gpu")}
        assert len(workers) == 2
    assert not any(map(psutil.pid_exists, workers))


def test_workers_are_spread_over_the_gpus(machine, zeros):
    with served(machine, zeros, gpus=2, SURESPAN_WORKERS_PER_GPU=2):
        for _ in range(600):
            if len(machine.events("thread_on_gpu")) == 4:
                break
            time.sleep(0.1)
    assert sorted(gpu for _, gpu in machine.events("thread_on_gpu")) == [0, 0, 1, 1]
