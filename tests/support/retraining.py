"""A small retraining job, and running a command in a process that is really killed."""

import multiprocessing
import os
import re
import secrets
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.versions import Versions
from surespan.cli import main
from surespan.eval import sampling
from surespan.eval.evaluate import evaluate
from tests.support import DEV, TRAIN, read_jsonl, write_jsonl

# Imported once, by the process that the others are forked from.
_SLOW_IMPORTS = [
    __name__,
    "bentoml.models",
    "surespan.export.with_transformers",
    "surespan.pipelines.retrain.compare",
    "surespan.training.study",
    "surespan.training.trainer",
    "transformers.models.bert.modeling_bert",
]
_CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "open"}
RESAMPLES = 40


@dataclass
class Job:
    """A recipe's values, with a name of its own in the tests' model store."""

    folder: Path
    values: dict

    @classmethod
    def new(cls, folder, encoder):
        records = read_jsonl(TRAIN)
        values = {
            "train": str(write_jsonl(folder / "train.jsonl", records[:240])),
            "dev": str(write_jsonl(folder / "dev.jsonl", records[240:])),
            "held_out": str(DEV),
            "model": str(encoder),
            "gates": {"min_f1": 0.1, "max_ece": 0.5},
        }
        method = {"epochs": 8, "lr": 3e-3, "batch_size": 8, "calibrate": {"method": "temperature"}}
        return cls(folder, values | method).moved(folder)

    def moved(self, folder):
        return Job(folder, self.values | {"out": str(folder / "out"), "store": new_name()})

    @property
    def out(self):
        return self.folder / "out"

    @property
    def versions(self):
        return Versions(self.values["store"])

    def recipe(self, **changes):
        path = self.folder / "recipe.yaml"
        path.write_text(yaml.safe_dump(self.values | changes), encoding="utf-8")
        return path


def new_name():
    return f"ner-{secrets.token_hex(4)}"


def store(versions, bundle):
    version = versions.add(bundle, read_manifest(bundle))
    versions.make_latest(version)
    return version.tag


def fewer_resamples(patch):
    """Intervals are tested elsewhere, and would be most of the time that these tests take."""
    patch.setattr(sampling, "RESAMPLES", RESAMPLES)
    patch.setitem(evaluate.__kwdefaults__, "resamples", RESAMPLES)


def run_and_kill(function, *arguments, at, skip=0):
    """Whether SIGKILL came, just before a change to a path that matches `at`, after `skip` such."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)
    process = context.Process(target=_doomed, args=(function, arguments, at, skip))
    process.start()
    process.join(600)
    code = process.exitcode
    process.kill()
    assert code in (0, -signal.SIGKILL)
    return code != 0


def command(*arguments):
    fewer_resamples(pytest.MonkeyPatch())
    main(list(map(str, arguments)))


def _doomed(function, arguments, at, skip):
    pattern, left = re.compile(at), [skip]

    def watch(event, details):
        if event not in _CHANGES or (
            event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            return
        if pattern.search(str(details[event == "os.rename"])):
            if not left[0]:
                os.kill(os.getpid(), signal.SIGKILL)
            left[0] -= 1

    sys.addaudithook(watch)
    function(*arguments)
