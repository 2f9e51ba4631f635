"""A small retraining job, and running a command in a process that is really killed."""

import multiprocessing
import os
import random
import re
import secrets
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.store import Versions, add_to_store
from surespan.cli import main
from surespan.eval import sampling
from surespan.eval.evaluate import evaluate
from tests.support import read_jsonl, write_jsonl

# Imported once, by the process that the others are forked from.
_SLOW_IMPORTS = [
    __name__,
    "bentoml.models",
    "surespan.export.with_transformers",
    "surespan.eval.report",
    "surespan.pipelines.retrain",
    "surespan.training.tuning.study",
    "surespan.training.trainer",
    "transformers.models.bert.modeling_bert",
]
_CHANGES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "open"}
RESAMPLES = 40
_NAMES = {"PER": "ABC", "LOC": "DEF", "ORG": "GHJ", "MISC": "KLM"}
_WORDS = ["the", "and", "in", "of", "to", "at", "for", "with", "on", "from"]


def made_up(count, *, seed):
    """Records that a tiny model learns in seconds. One label in ten is drawn at random."""
    rng, records = random.Random(seed), []
    for _ in range(count):
        text, entities = "", []
        for label in rng.choices(list(_NAMES), k=3):
            text += " ".join(rng.choices(_WORDS, k=2)) + " "
            given = rng.choice(list(_NAMES)) if rng.random() < 0.1 else label
            entities.append({"start": len(text), "end": len(text) + 1, "label": given})
            text += rng.choice(_NAMES[label]) + " "
        records.append({"text": text + "now", "entities": entities})
    return records


@dataclass
class Job:
    """A recipe's values, with a name of its own in the tests' model store."""

    folder: Path
    values: dict

    @classmethod
    def new(cls, folder, encoder):
        sizes = {"train": 240, "dev": 60, "held_out": 100}
        values = {
            role: str(write_jsonl(folder / f"{role}.jsonl", made_up(size, seed=role)))
            for role, size in sizes.items()
        }
        values |= {
            "model": str(encoder),
            "gates": {"min_f1": 0.7, "max_ece": 0.2},
            # The quickest. One test leaves it out.
            "export": {"precision": "fp32"},
        }
        method = {"epochs": 3, "lr": 5e-3, "batch_size": 16, "calibrate": {"method": "temperature"}}
        return cls(folder, values | method).moved(folder)

    def moved(self, folder):
        return Job(folder, self.values | {"out": str(folder / "out"), "store": new_name()})

    @property
    def out(self):
        return self.folder / "out"

    @property
    def versions(self):
        return Versions(self.values["store"])

    def records(self, role):
        return read_jsonl(Path(self.values[role]))

    def recipe(self, **changes):
        path = self.folder / "recipe.yaml"
        path.write_text(yaml.safe_dump(self.values | changes), encoding="utf-8")
        return path


def new_name():
    return f"ner-{secrets.token_hex(4)}"


def store(versions, bundle):
    return add_to_store(bundle, read_manifest(bundle), versions.name)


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
