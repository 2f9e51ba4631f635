"""Which files `bench --plot` may replace."""

import shutil

import pytest

from surespan.errors import InputError
from surespan.pipelines import bench as pipeline
from tests.support import DEV, ROOT


@pytest.fixture
def gets_to_work(cli, bundle, monkeypatch):
    def stop(_):
        raise InputError("the checks are passed")

    monkeypatch.setattr(pipeline, "read_bundle", stop)
    return lambda *options: "passed" in cli("bench", bundle, "--data", DEV, *options).err


def test_it_replaces_its_own_plot_and_another_picture_only_when_told_to(gets_to_work, tmp_path):
    plot = shutil.copy(ROOT / "docs" / "speed.svg", tmp_path)
    other = shutil.copy(ROOT / "docs" / "reliability.svg", tmp_path)
    assert gets_to_work("--plot", plot)
    assert not gets_to_work("--plot", other)
    assert gets_to_work("--plot", other, "--overwrite")
    assert not gets_to_work("--plot", f"{tmp_path}/new/")
