"""Which cards have kernels. The expected targets are those that NVIDIA's cuobjdump lists."""

import struct

import onnxruntime
import pytest

from surespan.backends.onnx import cuda
from surespan.backends.onnx.choice import check_device
from surespan.backends.onnx.cuda_kernels import read_targets
from surespan.errors import InputError
from tests.cuda.machine import PROVIDER

CAPABILITIES = [(7, 0), (7, 5), (8, 0), (8, 7), (8, 9), (9, 0), (10, 0), (10, 3), (12, 0), (12, 1)]
PTX, ELF, ONE_ARCHITECTURE, ONE_FAMILY = 1, 2, 0x100000, 0x200000

on_the_pinned_wheel = pytest.mark.skipif(
    not PROVIDER.exists() or onnxruntime.__version__ != "1.32.0",
    reason="the targets are those of onnxruntime-gpu 1.32.0 for Linux",
)


def fat_binary(*images):
    code = b"".join(
        struct.pack("<H2xIQ12xI8xQ16x", kind, 64, 8, architecture, flags) + bytes(8)
        for kind, architecture, flags in images
    )
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(code)) + code


@on_the_pinned_wheel
def test_the_wheel_has_no_kernels_for_a_b200():
    usable = [card for card in CAPABILITIES if not cuda.Card("GPU", 0, card).problem]
    assert usable == [(7, 5), (8, 0), (8, 7), (8, 9), (9, 0), (12, 0)]


@on_the_pinned_wheel
def test_asking_for_cuda_on_a_b200_fails_before_any_work(monkeypatch):
    monkeypatch.setattr(cuda, "find_gpus", lambda: cuda.Gpus([cuda.Card("B200", 0, (10, 0))]))
    monkeypatch.setattr(cuda, "library_problem", lambda: None)
    with pytest.raises(InputError, match=r"10\.0, .* only for 7\.5, 8\.0, 8\.6, 8\.9, 9\.0, 12\.0"):
        check_device("cuda")


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        ((ELF, 100, 0), [(10, 0), (10, 3)]),
        ((ELF, 100, ONE_ARCHITECTURE), [(10, 0)]),
        ((PTX, 100, ONE_FAMILY), [(10, 0), (10, 3)]),
        ((PTX, 103, 0), [(10, 3), (12, 0), (12, 1)]),
    ],
)
def test_another_build_is_judged_by_its_own_general_kernels(tmp_path, image, expected):
    special, general = fat_binary((PTX, 70, 0)), fat_binary((ELF, 75, 0), image)
    (tmp_path / "library").write_bytes(b"host code" + special + general + bytes(100))
    targets = read_targets(tmp_path / "library")
    usable = [card for card in CAPABILITIES if any(target.runs_on(card) for target in targets)]
    assert usable == [(7, 5), *expected]
