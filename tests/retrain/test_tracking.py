"""The record in a real MLflow store, of a retraining on several corpora."""

import json

import pytest

from surespan import InputError
from surespan.artifacts.folder import read_manifest
from surespan.corpus import read_corpus
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig
from tests.support import write_jsonl


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """List the runs in a new store, the latest first."""
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    monkeypatch.chdir(tmp_path)
    import mlflow

    client = mlflow.MlflowClient()
    return client, lambda: client.search_runs(["0"])


def test_each_round_is_one_run_with_its_outcome(runs, job, rerun, tmp_path):
    client, latest = runs
    second = write_jsonl(tmp_path / "second.jsonl", job.records("train")[120:])
    write_jsonl(tmp_path / "train.jsonl", job.records("train")[:120])
    corpora = [f"{job.values['train']}::labels=PER+LOC", f"{second}::weight=2"]
    # It names a label that it has no entity of.
    dev = write_jsonl(
        tmp_path / "dev.jsonl", [r for r in job.records("dev") if "MISC" not in str(r)]
    )
    settings = {"train": corpora, "dev": f"{dev}::labels=PER+LOC+ORG+MISC", "report_to": "mlflow"}
    summary = rerun(job, **settings)
    [run] = latest()
    assert (run.info.run_name, run.info.status) == (job.values["store"], "FINISHED")
    params, metrics, tags = run.data.params, run.data.metrics, run.data.tags
    assert json.loads(params["train"]) == corpora
    assert (params["lr"], params["loss"], params["gates.min_f1"]) == ("0.005", "ce", "0.7")
    assert params["data.train 2.sha256"] == read_corpus(second).sha256()
    assert read_manifest(job.out / "bundle").data["train 2"] == read_corpus(second).fingerprint()
    assert params["data.held_out.examples"] == "100"
    assert "per_device_train_batch_size" not in params
    assert metrics["held_out_f1"] == metrics["gate.f1"] == summary["candidate"]["f1"]
    assert metrics["held_out_ece"] == summary["candidate"]["ece"]
    assert metrics["held_out_f1.ORG"] > 0.7
    assert metrics["parity.fp32.agreement"] == 1
    assert len(client.get_metric_history(run.info.run_id, "eval_f1")) == 3
    assert (tags["outcome"], tags["latest"]) == ("promoted", summary["latest"])
    assert tags["gate.f1"] == "ok (>= 70)"
    files = {file.path for file in client.list_artifacts(run.info.run_id)}
    assert files == {"report.html", "model_card.md", "summary.json"}

    refused = rerun(job, "--set", "gates.min_f1=0.999", code=1, **settings)
    assert "train" not in refused["ran"]
    run, _ = latest()
    assert (run.info.status, run.data.tags["outcome"]) == ("FAILED", "refused")
    assert run.data.tags["gate.f1"] == "FAILED (>= 99.9)"
    assert run.data.params["loss"] == "ce"

    with pytest.raises(InputError, match="window 4000"):
        train(TrainConfig(**settings, model=job.values["model"], out=tmp_path / "a", window=4000))
    run = latest()[0]
    assert (run.info.run_name, run.info.status) == ("a", "FAILED")
    assert run.data.params["window"] == "4000"
