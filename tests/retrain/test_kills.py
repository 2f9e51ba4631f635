import itertools
import re
from pathlib import Path

import bentoml

from surespan import Extractor
from surespan.artifacts.folder import read_manifest
from surespan.artifacts.promotion import rollback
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
    ("promote", r"/models/ner-\w+/\w+/model\.onnx$", 0),
    # The first write is that of clearing away the version before.
    ("promote", r"/models/ner-\w+/latest$", 1),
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


def test_a_kill_while_storing_or_rolling_back_loses_nothing_and_leaves_latest_whole(first):
    bundle, versions = first[0].out / "bundle", Versions(new_name())
    # The store and our notes beside it.
    home = re.escape(str(versions.folder.parents[1]))

    def served():
        """What a server finds straight after the kill."""
        model = bentoml.models.get(versions.name)
        read_manifest(Path(model.path))
        return str(model.tag)

    def tags():
        """What the next command finds, which is again a store that BentoML can list."""
        found = versions.all()
        for version in found:
            read_manifest(version.folder)
        assert bentoml.models.list()
        return [version.tag for version in found]

    old = store(versions, bundle)
    for step in itertools.count():
        if not run_and_kill(store, versions, bundle, at=home, skip=step):
            break
        assert served() == tags()[-1]
    every = tags()
    new = served()
    assert (step > 10, new != old) == (True, True)

    for step in itertools.count():
        if not run_and_kill(command, "rollback", versions.name, "--to", old, at=home, skip=step):
            break
        assert served() in (old, new)
        assert tags() == every
        # The mark and the move are one step.
        assert versions.all()[-1].rolled_back == (served() == old)
        rollback(versions.name, to=new)
    assert (step > 10, served()) == (True, old)


def test_a_kill_in_the_first_version_leaves_no_version(first):
    versions = Versions(new_name())
    assert run_and_kill(store, versions, first[0].out / "bundle", at=f"/{versions.name}/", skip=3)
    assert (versions.latest(), bentoml.models.list() != []) == (None, True)
