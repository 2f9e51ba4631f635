import pytest

from surespan import InputError
from surespan.backends.onnx import cpus


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000\n"}, []),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, [2]),
        ("4:cpu,cpuacct:/hidden", {"cpu/cpu.cfs_quota_us": "3", "cpu/cpu.cfs_period_us": "1"}, [3]),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
        ("5:cpuset:/", {"cpu/cpu.cfs_quota_us": "3", "cpu/cpu.cfs_period_us": "1"}, []),
    ],
)
def test_quotas(tmp_path, membership, files, expected):
    paths = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **paths}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cpus.cpu_quotas(tmp_path)) == expected


@pytest.mark.parametrize(("quotas", "threads"), [([], 6), ([2.5, 4], 2), ([0.2], 1)])
def test_threads_follow_the_tightest_limit(monkeypatch, quotas, threads):
    monkeypatch.delenv("SURESPAN_THREADS", raising=False)
    monkeypatch.setattr(cpus.psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(cpus.os, "sched_getaffinity", lambda _: range(6), raising=False)
    monkeypatch.setattr(cpus, "cpu_quotas", lambda: quotas)
    assert cpus.inference_threads() == threads


def test_the_setting(monkeypatch):
    monkeypatch.setenv("SURESPAN_THREADS", "7")
    assert cpus.inference_threads() == 7
    monkeypatch.setenv("SURESPAN_THREADS", "0")
    with pytest.raises(InputError, match="SURESPAN_THREADS is '0'"):
        cpus.inference_threads()
