import os

import pytest

from surespan import InputError
from surespan.backends.onnx import cpus


@pytest.mark.parametrize(("physical", "usable", "threads"), [(6, 12, 6), (64, 2, 2), (None, 3, 3)])
def test_threads_follow_the_tightest_limit(monkeypatch, physical, usable, threads):
    monkeypatch.delenv("SURESPAN_THREADS", raising=False)
    monkeypatch.setattr(cpus.psutil, "cpu_count", lambda logical: physical)
    monkeypatch.setattr(cpus.loky, "cpu_count", lambda: usable)
    assert cpus.inference_threads() == threads


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_process_that_is_held_to_one_cpu_gets_one_thread(monkeypatch):
    monkeypatch.delenv("SURESPAN_THREADS", raising=False)
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert cpus.inference_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_setting(monkeypatch):
    monkeypatch.setenv("SURESPAN_THREADS", "7")
    assert cpus.inference_threads() == 7
    monkeypatch.setenv("SURESPAN_THREADS", "0")
    with pytest.raises(InputError, match="SURESPAN_THREADS is '0'"):
        cpus.inference_threads()
