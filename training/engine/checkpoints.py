"""The state that a killed run resumes from. It lies in `OUT.training`, until the run is saved."""

import contextlib
import json
import logging
import os
import pickle
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from surespan.config import differences
from surespan.errors import InputError
from surespan.io.files import exclusive_lock, sha256_of, write_text, writing
from surespan.spans import Example, Span
from surespan.training.config import working_folder
from surespan.training.engine import processes
from surespan.training.engine.callbacks import BestEpoch

logger = logging.getLogger(__name__)

# Written last, so a checkpoint that has it is whole.
_SETTINGS = "settings.json"
_HASHES = "hashes.json"
_BEST = "best.pt"
_EXAMPLES = "new_examples.json"


def clear_checkpoints(out: Path, *, keep: Path | None = None) -> None:
    for checkpoint in working_folder(out).glob("checkpoint-*"):
        if checkpoint != keep:
            (checkpoint / _SETTINGS).unlink(missing_ok=True)
            shutil.rmtree(checkpoint)


@contextlib.contextmanager
def tidying(out: Path) -> Iterator[None]:
    """Remove the working folder after a block, unless it holds a checkpoint or logs."""
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            working_folder(out).rmdir()


@contextlib.contextmanager
def working_on(out: Path) -> Iterator[None]:
    """Keep other commands from training into `out`, and tidy up afterwards."""
    # The processes have not been joined yet, so only the launcher knows which is the main one.
    if os.environ.get("RANK", "0") != "0":
        yield
        return
    lock = working_folder(out) / "lock"
    busy = f"another command is training into {out}. Wait for it, or choose another --out."
    with tidying(out), exclusive_lock(lock, busy=busy):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                lock.unlink()


def find_checkpoint(out: Path, settings: Mapping[str, Any], *, resume: bool) -> Path | None:
    """The latest whole checkpoint, if it was made under these `settings`."""
    folder = working_folder(out)
    whole = _whole(folder)
    if not whole:
        if resume:
            logger.info("%s has no checkpoint, so training starts at the beginning.", folder)
        return None
    if not resume:
        raise InputError(
            f"{folder} holds an unfinished run. Add --resume to go on with it, or delete that "
            "folder to start again."
        )
    latest = max(whole, key=_step)
    if _is_damaged(latest):
        logger.warning("%s is damaged, so training starts at the beginning.", latest)
        clear_checkpoints(out)
        return None
    if changed := differences(json.loads((latest / _SETTINGS).read_bytes()), settings):
        raise InputError(
            f"the unfinished run in {folder} was started with {changed}. Resume it as it was "
            "started, or delete that folder to start again."
        )
    logger.info("Resuming after step %d.", _step(latest))
    return latest


def started_with(out: Path) -> dict[str, Any] | None:
    """The settings of the unfinished run for `out`, if it has a sound checkpoint."""
    for checkpoint in _whole(working_folder(out)):
        with contextlib.suppress(OSError, ValueError):
            return dict(json.loads((checkpoint / _SETTINGS).read_bytes()))
    return None


def how_to_restart(out: Path) -> str:
    folder = working_folder(out)
    return f" To train with other settings, first delete {folder}." if _whole(folder) else ""


def stored_examples(checkpoint: Path) -> list[Example]:
    stored = json.loads((checkpoint / _EXAMPLES).read_bytes())
    return [Example(text, tuple(Span(*span) for span in spans)) for text, spans in stored]


def restore_best(checkpoint: Path, best: BestEpoch) -> None:
    if not checkpoint.is_dir():
        raise InputError(
            f"this machine cannot see {checkpoint}. To resume on several machines, put --out on "
            "a file system that they share, or copy that folder to each."
        )
    with reading_state(checkpoint):
        best.restore(torch.load(checkpoint / _BEST, weights_only=True))


@contextlib.contextmanager
def reading_state(checkpoint: Path | None) -> Iterator[None]:
    """Explain torch's refusal of a pickle that is more than data. Its own advice is to run it."""
    try:
        yield
    except pickle.UnpicklingError:
        if checkpoint is None:
            raise
        raise InputError(
            f"{checkpoint} holds more than weights and numbers, and no code in a checkpoint is "
            f"ever run. Delete {checkpoint.parent} to start again."
        ) from None


class Checkpoints(TrainerCallback):
    """Has Trainer save every so many minutes, adds what it does not know of, and keeps the last.

    `examples` are the augmenters' new ones, which may be costly to make again.
    """

    def __init__(
        self,
        out: Path,
        *,
        minutes: float,
        settings: Mapping[str, Any],
        examples: Sequence[Example],
        best: BestEpoch,
        since: float,
    ) -> None:
        self._out = out
        self._seconds = 60 * minutes
        self._settings = settings
        self._examples = examples
        self._best = best
        self._saved_at = since

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # Trainer would resume from an epoch's last step without ending that epoch.
        if not float(state.epoch or 0).is_integer():
            self.on_epoch_end(args, state, control)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        is_due = processes.from_main(lambda: time.monotonic() - self._saved_at >= self._seconds)
        control.should_save = is_due and not control.should_training_stop

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # No process may still be writing its own part while the main one finishes the folder.
        processes.wait_for_all()
        if processes.is_main():
            self._finish(working_folder(self._out) / f"checkpoint-{state.global_step}")
        self._saved_at = time.monotonic()

    def _finish(self, checkpoint: Path) -> None:
        with writing(checkpoint):
            torch.save(self._best.state(), checkpoint / _BEST)
        examples = [(new.text, list(map(astuple, new.entities))) for new in self._examples]
        # They hold the user's text. safetensors writes the weights for their owner alone too.
        (checkpoint / _EXAMPLES).touch(mode=0o600)
        (checkpoint / _EXAMPLES).write_text(json.dumps(examples), encoding="utf-8")
        for path in checkpoint.iterdir():
            with path.open("rb+") as stream:
                os.fsync(stream.fileno())
        files = [path for path in checkpoint.iterdir() if path.name not in (_HASHES, _SETTINGS)]
        write_text(checkpoint / _HASHES, json.dumps({own.name: sha256_of(own) for own in files}))
        write_text(checkpoint / _SETTINGS, json.dumps(self._settings))
        clear_checkpoints(self._out, keep=checkpoint)


def _is_damaged(checkpoint: Path) -> bool:
    """One of format version 1 has no hashes."""
    try:
        json.loads((checkpoint / _SETTINGS).read_bytes())
        stored = checkpoint / _HASHES
        hashes = json.loads(stored.read_bytes()) if stored.exists() else {}
        return any(sha256_of(checkpoint / name) != known for name, known in hashes.items())
    except (FileNotFoundError, ValueError):
        return True


def _whole(folder: Path) -> list[Path]:
    return [path.parent for path in folder.glob(f"checkpoint-*/{_SETTINGS}")]


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])
