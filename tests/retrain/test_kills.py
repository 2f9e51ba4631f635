import itertools
import re
from pathlib import Path

import bentoml

from surespan import Extractor
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.store import Versions
from tests.support import contents
from tests.support.retraining import command, new_name, run_and_kill, store

# In each stage, a path that it is about to write, and how many such writes to let through.
KILLS = [
    ("inspect", r"/data/dev\.jsonl$", 0),
    ("tune", r"/tune/.*/best\.yaml$", 0),
    ("train", r"/run\.training/.*/settings\.json$", 1),
    ("calibrate", r"/out/calibrated$", 0),
    ("export", r"/\.bundle\.draft-\w+$", 0),
    ("parity", r"/parity\.json$", 1),
    ("compare", r"/report\.html$", 0),
    ("promote", r"unfinished-copy/model\.onnx$", 0),
    ("promote", r"/models/ner-\w+/latest$", 0),
]


def test_a_kill_in_any_stage_leaves_the_served_model_and_the_next_run_finishes(first, job, rerun):
    current, name = store(job.versions, first[0].out / "bundle"), job.versions.name
    served = job.versions.latest().folder
    before = contents(served)
    job.values |= {
        "model": str(first[0].out / "run"),
        "epochs": 1,
        "batch_size": 64,
        "checkpoint_minutes": 0,
        "tune": {"search": {"lr": [1e-4, 2e-4]}, "sampler": "grid"},
        "gates": {"min_f1": 0, "max_ece": 1, "max_f1_drop": 1, "max_ece_rise": 1},
    }
    for stage, path, skip in KILLS:
        assert run_and_kill(command, "retrain", job.recipe(), at=path, skip=skip), stage
        assert Extractor.load(f"{name}:latest").model_id == first[1].candidate["model"]
        assert (str(bentoml.models.get(name).tag), contents(served)) == (current, before)
        assert not (job.out / "summary.json").exists()

    summary = rerun(job)
    assert (summary["outcome"], summary["ran"]) == ("promoted", ["inspect", "promote"])
    model = Extractor.load(f"{name}:latest")
    assert model.model_id == summary["candidate"]["model"] != first[1].candidate["model"]
    assert model.manifest.training.config["lr"] == summary["best_trial"]["values"]["lr"]
    assert len(bentoml.models.list(name)) == 2
    assert not list(job.out.rglob("*.draft-*"))


def test_no_kill_while_storing_or_rolling_back_tears_the_store(first):
    bundle, versions = first[0].out / "bundle", Versions(new_name())
    root = re.escape(str(versions.folder.parent))

    def latest():
        for model in bentoml.models.list():
            if model.tag.name == versions.name:
                read_manifest(Path(model.path))
        return str(bentoml.models.get(versions.name).tag)

    old = store(versions, bundle)
    for step in itertools.count():
        if not run_and_kill(store, versions, bundle, at=root, skip=step):
            break
        # Once `latest` is renamed, only a tidying is left to be killed in.
        assert latest() in (old, versions.all()[-1].tag)
    new = latest()
    assert (step > 10, new != old) == (True, True)

    for step in itertools.count():
        if not run_and_kill(command, "rollback", versions.name, "--to", old, at=root, skip=step):
            break
        assert latest() in (old, new)
    assert (step > 4, latest()) == (True, old)
