"""Software Vulkan drivers, on which WebGPU's real kernels run without a GPU."""

import os
import subprocess
import sys
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from surespan.backends.backend import Backend
from surespan.backends.onnx import webgpu
from surespan.backends.onnx.choice import open_graph
from surespan.backends.references import largest_gap
from tests.support import ROOT

# Mesa's has fp16, and is several times as fast. `make vulkan` installs it.
LAVAPIPE = next(ROOT.glob(".vulkan/share/vulkan/icd.d/lvp_icd*.json"), None)
SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")


def missing(what):
    """Skip, or fail where .ci/run has asked for these tests."""
    if os.environ.get("REQUIRE_VULKAN"):
        pytest.fail(f"REQUIRE_VULKAN is set, and {what}")
    pytest.skip(what)


def settings_for(driver):
    """The environment in which WebGPU runs on this driver."""
    if not find_spec("onnxruntime_ep_webgpu"):
        missing("the [webgpu] extra is not installed")
    if not driver.exists() or not find_library("vulkan"):
        missing("there is no software Vulkan driver: install chromium and libvulkan1")
    return {"VK_DRIVER_FILES": str(driver), webgpu.ALLOW_SOFTWARE: "1"}


def python(*arguments, **settings):
    """Run Python in a new process, since a process keeps the first driver that it opens."""
    environment = os.environ | {webgpu.ALLOW_SOFTWARE: "0"} | settings
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


def gap_to_the_cpu(graph, precision):
    """The largest change in a logit, over padded and unpadded batches up to a full window."""
    on_gpu = open_graph({precision: graph}, device="webgpu", window=128)
    on_gpu.max_batch_tokens = 2048
    assert not list(filter(webgpu.HEAVY.search, webgpu.operators_on_cpu(on_gpu._session)))
    on_cpu = open_graph({precision: graph}, device="cpu", window=128)
    draw = np.random.default_rng(0)
    gaps = []
    for lengths in ([16], [32, 32], [128, 100, 40, 3], list(range(1, 17))):
        rows = [draw.integers(5, 500, length).tolist() for length in lengths]
        expected, found = (Backend(stage).run_batch(rows).logits for stage in (on_cpu, on_gpu))
        gaps.append(largest_gap(expected, found))
    return max(gaps)
