"""`transformers.Trainer`, with our order of rows, our schedule and a stop at the first NaN.

It overrides only methods that Trainer documents for that. All else is a callback.
"""

import importlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader
from transformers import (
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from surespan.errors import DivergedError
from surespan.io.files import writing
from surespan.training.config import TrainConfig
from surespan.training.engine import arguments as new_arguments
from surespan.training.engine import checkpoints, processes
from surespan.training.engine.updates import EpochBatches
from surespan.training.rows import Batch, TrainingRow


def training_arguments(config: TrainConfig) -> TrainingArguments:
    """Make Trainer's arguments from a recipe."""
    assert config.lr is not None
    return new_arguments.training_arguments(
        config.out,
        epochs=config.epochs,
        lr=config.lr,
        warmup=config.warmup,
        weight_decay=config.weight_decay,
        seed=config.seed,
        device=config.device,
    )


class Loop(Trainer):
    """Trains a module whose forward pass returns its loss.

    Args:
        objective: The module, with the encoder as its `model`. It is called with a batch of
            `EpochBatches`, and returns `{"loss": scalar}`.
        arguments: From `training_arguments`.
        rows: The training rows.
        batch_size: The rows in one update, over all processes.
        callbacks: Are called in this order. Put `Checkpoints` last, to save what the others did.
        steps_per_epoch: The updates in an epoch; by default, those of one pass over the rows.
        tag_labels: For a tagger, the label of each output.
    """

    def __init__(
        self,
        objective: torch.nn.Module,
        arguments: TrainingArguments,
        rows: Sequence[TrainingRow],
        batch_size: int,
        callbacks: list[TrainerCallback],
        *,
        steps_per_epoch: int | None = None,
        tag_labels: Sequence[str] = (),
    ) -> None:
        self._objective = objective
        self._row_count = len(rows)
        self._batches = EpochBatches(
            rows,
            batch_size=batch_size,
            seed=arguments.seed,
            steps_per_epoch=steps_per_epoch,
            tag_labels=tag_labels,
            accumulation=arguments.gradient_accumulation_steps,
            processes=arguments.world_size,
            rank=arguments.process_index,
        )
        callbacks = [_FollowStepNumber(self._batches), *callbacks]
        super().__init__(model=objective, args=arguments, callbacks=callbacks)
        self.remove_callback(PrinterCallback)

    @property
    def steps_per_epoch(self) -> int:
        return self._batches.steps_per_epoch

    def run(self, checkpoint: Path | None) -> None:
        """Train to the end, and close the trackers' runs.

        Args:
            checkpoint: The folder to resume from, or None to start at the beginning.

        Raises:
            DivergedError: If a loss is NaN or infinite.
            InputError: If the checkpoint holds more than data.
            OSError: If a checkpoint cannot be written.
        """
        try:
            if checkpoint:
                self._resume(checkpoint)
            else:
                self.train()
        except Exception:
            # The flag is up from a callback's request for a checkpoint until Trainer has saved it.
            if self.control.should_save:
                with writing(Path(str(self.args.output_dir))):
                    raise
            raise
        finally:
            self._end_tracking()

    def get_train_dataloader(self) -> DataLoader[Batch]:
        # Not passed through Accelerate, since the batches are already this process's part.
        return DataLoader(self._batches, batch_size=1, collate_fn=_only_batch)

    def num_examples(self, dataloader: DataLoader[Any]) -> int:
        return self._row_count

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """Raise the rate linearly, then lower it. Trainer's schedule starts at a rate of 0."""
        warmup_steps = min(self.args.get_warmup_steps(num_training_steps), num_training_steps - 1)

        def factor(step: int) -> float:
            rising = (step + 1) / (warmup_steps + 1)
            falling = (num_training_steps - step) / (num_training_steps - warmup_steps)
            return min(rising, falling)

        optimizer = optimizer or self.optimizer
        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return self.lr_scheduler

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        loss = super().training_step(model, inputs, num_items_in_batch)
        if not math.isfinite(loss):
            step = self.state.global_step + 1
            cause = self._explain_divergence()
            raise DivergedError(f"the loss is {float(loss)} at step {step}: {cause}.")
        return loss

    def _resume(self, checkpoint: Path) -> None:
        if not self.args.fp16:
            checkpoints.drop_loss_scaler(checkpoint)
        with checkpoints.refusing_code(checkpoint):
            self.train(resume_from_checkpoint=str(checkpoint))

    def _end_tracking(self) -> None:
        """End W&B's run, or a search's next trial would log to the same one."""
        # It is no dependency: a user who reports to it has installed it.
        if processes.is_main() and "wandb" in (self.args.report_to or ()):
            importlib.import_module("wandb").finish()

    def _explain_divergence(self) -> str:
        weights = dict(self._objective.get_submodule("model").named_parameters())
        remedy = f"Use a lower --lr than {self.args.learning_rate:g}"
        for name, weight in weights.items():
            if weight.isfinite().all():
                continue
            if self.state.global_step == 0:
                return f"the model's own {name} holds values that are NaN or infinite. Use another"
            return f"training diverged, and {name} holds NaN or infinite values. {remedy}"
        if self.args.fp16:
            return "a value passed the range of fp16. Set mixed_precision to false"
        peaks = {name: weight.abs().max().item() for name, weight in weights.items()}
        largest = max(peaks, key=lambda name: peaks[name])
        grown = f"{largest} has reached {peaks[largest]:.3g}"
        return f"training diverged, and the outputs overflow ({grown}). {remedy}"


class _FollowStepNumber(TrainerCallback):
    """Lets a step's number decide its rows and its dropout, so that resuming changes neither."""

    def __init__(self, batches: EpochBatches) -> None:
        self._batches = batches

    def on_epoch_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._batches.plan_epoch(state.global_step // self._batches.steps_per_epoch)

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        entropy = [args.seed, state.global_step, args.process_index]
        torch.manual_seed(np.random.SeedSequence(entropy).generate_state(1)[0])


def _only_batch(batches: list[Batch]) -> Batch:
    """Unwrap the loader's list of one. Trainer cannot resume a loader that has no batch size."""
    [batch] = batches
    return batch
