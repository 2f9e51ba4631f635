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
from surespan.training.stored import read_checkpoint_hashes

logger = logging.getLogger(__name__)

# Written last, so a checkpoint that has it is whole.
_SETTINGS = "settings.json"
_HASHES = "hashes.json"
_BEST = "best.pt"
_EXAMPLES = "new_examples.json"
# Trainer writes this under fp16.
_LOSS_SCALER = "scaler.pt"


def clear_checkpoints(out: Path, *, keep: Path | None = None) -> None:
    """Delete the checkpoints of the run `out`, except for the folder `keep`."""
    for checkpoint in working_folder(out).glob("checkpoint-*"):
        if checkpoint != keep:
            (checkpoint / _SETTINGS).unlink(missing_ok=True)
            shutil.rmtree(checkpoint)


@contextlib.contextmanager
def removing_empty_folder(out: Path) -> Iterator[None]:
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
    with removing_empty_folder(out), exclusive_lock(lock, busy=busy):
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                lock.unlink()


def find_checkpoint(out: Path, settings: Mapping[str, Any], *, resume: bool) -> Path | None:
    """Return the checkpoint to resume from, or None to start at the beginning.

    Args:
        out: The run's folder.
        settings: All that decides the run, as JSON values.
        resume: Whether the user asked to resume.

    Raises:
        InputError: If there is a checkpoint, and `resume` is False or the settings have changed.
    """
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
    changed = differences(_read_settings(latest), settings)
    if changed:
        raise InputError(
            f"the unfinished run in {folder} was started with {changed}. Resume it as it was "
            "started, or delete that folder to start again."
        )
    logger.info("Resuming after step %d.", _step(latest))
    return latest


def started_with(out: Path) -> dict[str, Any] | None:
    """Return the settings of the unfinished run for `out`, if it has a sound checkpoint."""
    for checkpoint in _whole(working_folder(out)):
        with contextlib.suppress(OSError, ValueError):
            return _read_settings(checkpoint)
    return None


def how_to_restart(out: Path) -> str:
    """Return a sentence to add to an error, if a checkpoint would refuse other settings."""
    folder = working_folder(out)
    if not _whole(folder):
        return ""
    return f" To train with other settings, first delete {folder}."


def stored_examples(checkpoint: Path) -> list[Example]:
    """Read the examples that the run had added to its corpus."""
    examples = []
    # Format versions 1 and 2 stored no fields.
    for text, spans, *fields in json.loads((checkpoint / _EXAMPLES).read_bytes()):
        entities = tuple(Span(*span) for span in spans)
        examples.append(Example(text, entities, fields=dict(*fields)))
    return examples


def restore_best(checkpoint: Path, best: BestEpoch) -> None:
    """Give `best` the scores and the best weights of the epochs before the checkpoint."""
    if not checkpoint.is_dir():
        raise InputError(
            f"this machine cannot see {checkpoint}. To resume on several machines, put --out on "
            "a file system that they share, or copy that folder to each."
        )
    with refusing_code(checkpoint):
        best.restore(torch.load(checkpoint / _BEST, weights_only=True))


def drop_loss_scaler(checkpoint: Path) -> None:
    """Delete an fp16 run's loss scaler, which Trainer fails to load in any other precision."""
    (checkpoint / _LOSS_SCALER).unlink(missing_ok=True)


@contextlib.contextmanager
def refusing_code(checkpoint: Path) -> Iterator[None]:
    """Explain torch's refusal of a pickle that is more than data. Its advice is to run it."""
    try:
        yield
    except pickle.UnpicklingError:
        raise InputError(
            f"{checkpoint} holds more than weights and numbers, and no code in a checkpoint is "
            f"ever run. Delete {checkpoint.parent} to start again."
        ) from None


class Checkpoints(TrainerCallback):
    """Has Trainer save every so many minutes, adds what it does not know of, and keeps the last.

    Args:
        out: The run's folder.
        minutes: The time between checkpoints.
        settings: All that decides the run, as JSON values, for `find_checkpoint` to compare.
        examples: Those added to the corpus, which may be costly to make again.
        best: Holds the scores and the best weights so far.
        since: The `time.monotonic()` from which the first interval counts.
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
            self._request_save_if_due(control)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._request_save_if_due(control)

    def on_save(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        # No process may still be writing its part while the main one finishes the folder.
        processes.wait_for_all()
        if processes.is_main():
            self._finish(working_folder(self._out) / f"checkpoint-{state.global_step}")
        self._saved_at = time.monotonic()

    def _request_save_if_due(self, control: TrainerControl) -> None:
        is_due = processes.from_main(lambda: time.monotonic() - self._saved_at >= self._seconds)
        control.should_save = is_due and not control.should_training_stop

    def _finish(self, checkpoint: Path) -> None:
        with writing(checkpoint):
            torch.save(self._best.state(), checkpoint / _BEST)
        _write_examples(checkpoint / _EXAMPLES, self._examples)
        hashes = {}
        for path in checkpoint.iterdir():
            with path.open("rb+") as stream:
                os.fsync(stream.fileno())
            if path.name not in (_HASHES, _SETTINGS):
                hashes[path.name] = sha256_of(path)
        write_text(checkpoint / _HASHES, json.dumps(hashes))
        write_text(checkpoint / _SETTINGS, json.dumps(self._settings))
        clear_checkpoints(self._out, keep=checkpoint)


def _write_examples(path: Path, examples: Sequence[Example]) -> None:
    records = []
    for example in examples:
        spans = [astuple(span) for span in example.entities]
        records.append((example.text, spans, dict(example.fields)))
    # They hold the user's text. safetensors writes the weights for their owner alone too.
    path.touch(mode=0o600)
    path.write_text(json.dumps(records), encoding="utf-8")


def _read_settings(checkpoint: Path) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads((checkpoint / _SETTINGS).read_bytes())
    return settings


def _is_damaged(checkpoint: Path) -> bool:
    try:
        _read_settings(checkpoint)
        hashes = read_checkpoint_hashes(checkpoint / _HASHES)
        if not (checkpoint / _LOSS_SCALER).exists():
            # An earlier resume may have dropped it.
            hashes.pop(_LOSS_SCALER, None)
        return any(sha256_of(checkpoint / name) != known for name, known in hashes.items())
    except (FileNotFoundError, ValueError):
        return True


def _whole(folder: Path) -> list[Path]:
    """List the checkpoints that were written to their end."""
    return [path.parent for path in folder.glob(f"checkpoint-*/{_SETTINGS}")]


def _step(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])
