"""benchmarks/gpu.py gets few chances at a GPU, so each of its steps runs here first."""

import re
from importlib import metadata

import pytest

from benchmarks import gpu, gpu_steps
from surespan import InputError
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.eval.bench import device_report
from surespan.export.with_transformers import write_graph


def test_every_step_runs_and_no_speed_of_software_is_shown(
    software_gpu, traced_run, tmp_path, monkeypatch
):
    """The tests' own run is trained as the script's is, and its graph need not be traced again."""
    monkeypatch.setattr(gpu_steps, "GATE_GROWTH", 1.1)
    report = gpu_steps.Report(tmp_path / "gpu.md")
    gpu_steps.check_parity(traced_run, tmp_path, ["webgpu"], report)
    monkeypatch.setattr("surespan.export.with_transformers.write_graph", write_graph)
    monkeypatch.setattr(gpu_steps, "BERT_BASE", {})
    gpu_steps.time_bert_base(tmp_path, traced_run, ["webgpu"], report)

    written = (tmp_path / "gpu.md").read_text()
    assert "| fp32 on webgpu | passed |" in written
    # On so little text, one flipped entity may fail fp16.
    assert set(re.findall(r"FAILED: (.*?)\.", written)) <= {"The parity gate in fp16 on webgpu"}
    for precision in software_gpu:
        assert f"| {precision} on webgpu |" in written
        assert f"| surespan {precision} on webgpu | ran | ran | ran | ran |" in written
    assert written.count("| transformers fp16 on cpu, batched | ran |") == 1
    assert written.count("with random weights") == 1


def test_a_contender_that_takes_too_long_is_stopped(bundle):
    contender = device_report.our_contender(locate(bundle), "cpu", "fp32")
    corpus = device_report.made_up_corpus(["Ask Maria Keller in Oslo."], 10)
    with pytest.raises(InputError, match="surespan fp32 on cpu took over 0 s"):
        device_report.measure(contender, corpus, most_seconds=0)


def test_it_trains_and_says_where(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_steps, "EPOCHS", 1)
    run = gpu_steps.train_tiny(tmp_path, "cpu", gpu_steps.Report(tmp_path / "gpu.md"))
    config = read_manifest(run).training.config
    assert (config["loss"], config["augment"]) == ("mom", ["mr"])
    assert "on the CPU in fp32" in (tmp_path / "gpu.md").read_text()


def test_a_failed_step_is_recorded_and_the_rest_goes_on(tmp_path):
    report = gpu_steps.Report(tmp_path / "gpu.md")
    with report.step("Timing"):
        raise RuntimeError("no memory")
    report.add("More")
    assert report.failed
    assert (tmp_path / "gpu.md").read_text() == "**FAILED: Timing.** no memory\n\nMore\n"


def test_the_wheels_have_the_core_that_pydantic_needs():
    [pinned] = re.findall(r"pydantic-core==(.*)", gpu.WHEELS.read_text())
    assert pinned == metadata.version("pydantic-core")
