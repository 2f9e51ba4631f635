"""Whether each install resolves on each platform, from the index's own wheels.

A machine's installed torch may be a CPU build, which hides what the index's torch asks for.
"""

import os
import re
import subprocess
import tomllib

import pytest
from uv import find_uv_bin

from tests.support import ROOT

pytestmark = pytest.mark.environments

LINUX, WINDOWS = "x86_64-manylinux_2_28", "x86_64-pc-windows-msvc"
# OpenVINO's wheel for Arm needs glibc 2.35.
LINUX_ARM, MACOS = "aarch64-manylinux_2_35", "aarch64-apple-darwin"
PLATFORMS = [LINUX, LINUX_ARM, MACOS, WINDOWS]
# These have no wheels, and need no compiler.
PURE_SOURCE = ["ipadic", "seqeval", "unidic-lite"]
WHEELS_ONLY = ["--only-binary=:all:", *(f"--no-binary={name}" for name in PURE_SOURCE)]

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
[MAKE_INSTALL] = re.findall(r"^EXTRAS := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)
TOGETHER = [extra for extra in EXTRAS if extra != "optimum"]
# The largest goes first, and leaves in uv's cache all that the others need.
INSTALLS = [",".join(TOGETHER), "", *EXTRAS, "train,gpu", "ja,gpu", MAKE_INSTALL]


def uv_compile(platform, *arguments, **options):
    command = [find_uv_bin(), "pip", "compile", "--no-config", "--no-header", "--no-annotate"]
    command += ["--python-platform", platform, *arguments]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    environment.pop("UV_FIND_LINKS", None)
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, **options
    )


def resolve(platform, extras):
    """Return the name of each package that is installed."""
    constraints = "constraints-optimum.txt" if extras == "optimum" else "constraints.txt"
    arguments = ["pyproject.toml", "--constraints", constraints, *WHEELS_ONLY]
    arguments += [f"--extra={extra}" for extra in extras.split(",") if extra]
    # Asking the index about every package again would take a hundred times as long.
    result = uv_compile(platform, *arguments, "--offline")
    if result.returncode:
        result = uv_compile(platform, *arguments)
    assert result.returncode == 0, result.stderr
    return {line.partition("==")[0] for line in result.stdout.splitlines()}


@pytest.mark.parametrize("extras", INSTALLS)
@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_pins_resolve_to_wheels_with_one_onnx_runtime(platform, extras):
    runtimes = resolve(platform, extras) & {"onnxruntime", "onnxruntime-gpu"}
    assert runtimes == {"onnxruntime-gpu" if platform in (LINUX, WINDOWS) else "onnxruntime"}


def test_the_nvidia_pins_are_those_of_the_gpu_extra_and_bind_torch_too():
    constraints = (ROOT / "constraints.txt").read_text()
    pinned = set(re.findall(r"^(nvidia-.*)==", constraints, re.MULTILINE))
    added = resolve(LINUX, "gpu") - resolve(LINUX, "")
    assert pinned == added <= resolve(LINUX, "train")


def test_a_plain_pip_install_needs_no_compiler_on_macos():
    """With no constraints, pip takes the newest release even if it has no wheel."""
    newest = uv_compile(MACOS, "pyproject.toml")
    assert newest.returncode == 0, newest.stderr
    wheels = uv_compile(MACOS, "-", "--no-deps", "--offline", *WHEELS_ONLY, input=newest.stdout)
    assert wheels.returncode == 0, wheels.stderr
