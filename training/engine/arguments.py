"""Trainer's arguments: the schedule, the device and the precision."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import torch
from transformers import TrainingArguments

from surespan.backends import pytorch
from surespan.backends.base import Device
from surespan.training.config import Tracker, working_folder
from surespan.training.engine import processes
from surespan.training.engine.precision import has_bf16

# The other processes wait while the main one augments, scores the dev set or calibrates.
_TIMEOUT = timedelta(hours=24)


class _OneGpuArguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """Allow one GPU for a process, or Trainer would cut up batches under DataParallel."""
        return min(super().n_gpu, 1)


def training_arguments(
    out: Path,
    *,
    epochs: int,
    lr: float,
    warmup: float,
    weight_decay: float,
    seed: int,
    device: Device,
    accumulation: int = 1,
    mixed_precision: bool = False,
    report_to: Sequence[Tracker] = (),
) -> TrainingArguments:
    """Make Trainer's arguments, which also joins the other processes, if there are any.

    Args:
        out: The run's folder. Checkpoints and logs go to its `working_folder`.
        epochs: The most to train for.
        lr: AdamW's highest learning rate.
        warmup: The share of the updates over which the rate rises.
        weight_decay: AdamW's, for all weights but biases and norms.
        seed: Decides the order of the rows, and dropout.
        device: Where to train.
        accumulation: The number of batches that each process cuts its part of an update into.
        mixed_precision: On a GPU, compute in bf16 where it is native, and otherwise in fp16.
        report_to: The trackers to log to.
    """
    chosen = torch.device(pytorch.choose_device(device))
    on_cpu = chosen.type == "cpu"
    if on_cpu:
        processes.join_on_cpu(_TIMEOUT)
    is_mixed = mixed_precision and not on_cpu
    bf16 = is_mixed and has_bf16(chosen)
    return _OneGpuArguments(
        output_dir=str(working_folder(out)),
        run_name=out.resolve().name,
        num_train_epochs=epochs,
        gradient_accumulation_steps=accumulation,
        learning_rate=lr,
        warmup_steps=warmup,
        weight_decay=weight_decay,
        seed=seed,
        use_cpu=on_cpu,
        bf16=bf16,
        fp16=is_mixed and not bf16,
        ddp_timeout=int(_TIMEOUT.total_seconds()),
        # The `Checkpoints` callback asks for each save.
        save_strategy="no",
        logging_steps=20,
        # Trainer would give MLflow a hundred settings of its own, and end the run too early.
        report_to=[tracker for tracker in report_to if tracker != "mlflow"],
        disable_tqdm=True,
    )
