import json
import shutil

import pytest

from surespan.pipelines.retrain import read_pipeline, retrain
from tests.support.retraining import Job, fewer_resamples


@pytest.fixture(autouse=True)
def _quick_intervals(monkeypatch):
    fewer_resamples(monkeypatch)


@pytest.fixture
def job(tmp_path, encoder):
    return Job.new(tmp_path, encoder)


@pytest.fixture(scope="session")
def first(tmp_path_factory, encoder):
    """A job that has run once, into an empty store, and its summary."""
    job = Job.new(tmp_path_factory.mktemp("first"), encoder)
    with pytest.MonkeyPatch.context() as patch:
        fewer_resamples(patch)
        return job, retrain(read_pipeline(job.recipe()))


@pytest.fixture
def built(first, tmp_path):
    """A copy of that job's folder, with another name in the store, which has no version yet."""
    job = first[0].moved(tmp_path)
    shutil.copytree(first[0].out, job.out)
    return job


@pytest.fixture
def rerun(cli):
    """The summary of a run through the command line, with the stages that were not skipped."""

    def run(job, *arguments, code=0, **changes):
        done = cli("retrain", job.recipe(**changes), "--json", *arguments)
        assert done.code == code, done.err
        summary = json.loads(done.out)
        assert summary == json.loads((job.out / "summary.json").read_bytes())
        ran = [name for name, stage in summary["stages"].items() if stage["status"] != "skipped"]
        return summary | {"ran": ran, "err": done.err}

    return run
