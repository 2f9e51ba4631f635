"""Where WebGPU cannot run, a command says why and never takes the CPU in its place."""

import pytest

from surespan.backends.onnx import webgpu
from surespan.errors import DeviceLostError
from tests.support import DEV, vulkan

ON_SWIFTSHADER = """
import sys
from surespan import Extractor, InputError

print(Extractor.load(sys.argv[1], "webgpu").backend.precision)
try:
    Extractor.load(sys.argv[1], "webgpu", "fp16")
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("command", [["extract", "Rio", "--model"], ["serve"], ["doctor"]])
def test_with_no_driver_it_exits_with_2(software_gpu, bundle, command, tmp_path):
    arguments = ["-m", "surespan", *command, bundle, "--device", "webgpu"]
    result = vulkan.python(*arguments, VK_DRIVER_FILES=str(tmp_path / "none.json"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "no Vulkan driver finds a GPU. Install your GPU's Vulkan driver" in result.stderr


def test_a_software_driver_is_used_only_on_request(software_gpu):
    result = vulkan.python("-m", "surespan", "doctor", "--device", "webgpu")
    assert result.returncode == 2
    assert "which computes slowly on the CPU" in result.stderr
    assert f"{webgpu.ALLOW_SOFTWARE}=1" in result.stderr


def test_an_adapter_without_fp16_refuses_it(full_bundle):
    settings = vulkan.settings_for(vulkan.SWIFTSHADER)
    result = vulkan.python("-c", ON_SWIFTSHADER, full_bundle, **settings)
    chosen, refusal = result.stdout.splitlines()
    assert chosen == "fp32"
    assert "has no fp16. Choose precision fp32" in refusal
    assert "a software driver" in result.stderr


def test_without_the_extra_it_is_named(cli, bundle, monkeypatch):
    monkeypatch.setattr(webgpu, "_working_adapter", webgpu._working_adapter.__wrapped__)
    monkeypatch.setattr(webgpu, "find_spec", lambda _: None)
    result = cli("extract", "Rio", "--model", bundle, "--device", "webgpu")
    assert (result.code, "pip install '.[webgpu]'" in result.err) == (2, True)


def test_int8_and_pytorch_do_not_run_there(cli, run, full_bundle, encoder, tmp_path):
    extract = ["extract", "Rio", "--device", "webgpu", "--model"]
    train = ["train", "--device", "webgpu", "--train", DEV, "--out", tmp_path / "run", "--model"]
    for command, cause in [
        ([*extract, full_bundle, "--precision", "int8"], "int8 is for CPUs"),
        ([*extract, run], "only a bundle runs on WebGPU"),
        ([*train, encoder], "only a bundle runs on WebGPU"),
    ]:
        result = cli(*command)
        assert (result.code, cause in result.err) == (2, True)


# The first two are what SwiftShader and lavapipe say of a tensor of 4 GiB.
@pytest.mark.parametrize(
    ("said", "is_memory", "is_lost"),
    [
        ("error scope failed. type=2. [Invalid Buffer (unlabeled)] is invalid", True, False),
        ("numbers_storage_buffers_ <= limits_.maxStorageBuffersPerShaderStage", True, False),
        ("WebGPU device lost (1): vkQueueSubmit failed with VK_ERROR_DEVICE_LOST", False, True),
        ("[Invalid Buffer] is invalid, because the [Device] is lost.", False, True),
        ("Status Message: narrowing_error", False, False),
    ],
)
def test_what_an_error_means(said, is_memory, is_lost):
    error = RuntimeError(said)
    assert webgpu.is_out_of_memory(error) == is_memory
    assert isinstance(webgpu.explain_error(error), DeviceLostError) == is_lost
