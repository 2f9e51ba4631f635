"""`transformers.Trainer`, with our order of rows, our schedule and a stop at the first NaN."""

import importlib
import math
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from surespan.backends import pytorch
from surespan.errors import DivergedError
from surespan.io.files import writing
from surespan.training.config import TrainConfig, working_folder
from surespan.training.engine import processes
from surespan.training.engine.callbacks import SeedEachStep
from surespan.training.engine.checkpoints import reading_state
from surespan.training.engine.precision import has_bf16
from surespan.training.engine.updates import Updates
from surespan.training.rows import TrainingRow

# The other processes wait while the main one augments, scores the dev set or calibrates.
_WAIT = timedelta(hours=24)


class _Arguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        """At most one GPU for a process, or Trainer would cut up batches under DataParallel."""
        return min(super().n_gpu, 1)


def training_arguments(config: TrainConfig) -> TrainingArguments:
    """Make Trainer's arguments, which also joins the other processes, if there are any."""
    on_gpu = pytorch.choose_device(config.device) == "cuda"
    mixed = on_gpu and config.mixed_precision
    bf16 = mixed and has_bf16(torch.device("cuda"))
    if not on_gpu:
        processes.join_on_cpu(_WAIT)
    assert config.lr is not None
    return _Arguments(
        output_dir=str(working_folder(config.out)),
        run_name=config.out.resolve().name,
        num_train_epochs=config.epochs,
        gradient_accumulation_steps=config.accumulation,
        learning_rate=config.lr,
        warmup_steps=config.warmup,
        weight_decay=config.weight_decay,
        seed=config.seed,
        use_cpu=not on_gpu,
        bf16=bf16,
        fp16=mixed and not bf16,
        ddp_timeout=int(_WAIT.total_seconds()),
        save_strategy="no",
        logging_steps=20,
        report_to=list(config.report_to),
        disable_tqdm=True,
    )


class Loop(Trainer):
    def __init__(
        self,
        objective: torch.nn.Module,
        arguments: TrainingArguments,
        rows: Sequence[TrainingRow],
        batch_size: int,
        callbacks: list[TrainerCallback],
        *,
        steps_per_epoch: int | None = None,
    ) -> None:
        super().__init__(model=objective, args=arguments, callbacks=[SeedEachStep(), *callbacks])
        self.remove_callback(PrinterCallback)
        self._objective = objective
        self._updates = Updates(
            dataset=rows,
            batch_size=batch_size,
            seed=arguments.seed,
            steps_per_epoch=steps_per_epoch,
            accumulation=arguments.gradient_accumulation_steps,
            processes=arguments.world_size,
            rank=arguments.process_index,
        )

    def run(self, checkpoint: Path | None) -> None:
        with reading_state(checkpoint):
            self.train(resume_from_checkpoint=str(checkpoint) if checkpoint else None)

    def end_tracking(self) -> None:
        """End the trackers' runs, or a search's next trial would log to the same ones."""
        for name, end in (("wandb", "finish"), ("mlflow", "end_run")):
            if name in (self.args.report_to or ()) and processes.is_main():
                getattr(importlib.import_module(name), end)()

    def get_train_dataloader(self) -> Any:
        return self._updates

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        return self._updates.after(num_batches)

    def create_scheduler(self, num_training_steps: int, optimizer: Any = None) -> Any:
        """Raise the rate linearly, then lower it. Trainer's own gives the first step rate 0."""
        rising = min(self.args.get_warmup_steps(num_training_steps), num_training_steps - 1)

        def factor(step: int) -> float:
            falling = (num_training_steps - step) / (num_training_steps - rising)
            return min((step + 1) / (rising + 1), falling)

        optimizer = optimizer or self.optimizer
        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return self.lr_scheduler

    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        with writing(Path(self.args.output_dir or "")):
            super()._save_checkpoint(*arguments, **options)

    def _load_scaler(self, checkpoint: str | None) -> None:
        """Load an fp16 checkpoint's loss scaler only if this run has a use for one."""
        if self.accelerator.scaler is not None:
            super()._load_scaler(checkpoint)

    def training_step(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> Any:
        loss = super().training_step(model, inputs, num_items_in_batch)
        if not math.isfinite(loss):
            step = self.state.global_step + 1
            raise DivergedError(f"the loss is {float(loss)} at step {step}: {self._cause()}.")
        return loss

    def _cause(self) -> str:
        weights = dict(self._objective.get_submodule("model").named_parameters())
        broken = next((name for name, w in weights.items() if not w.isfinite().all()), None)
        lower = f"Use a lower --lr than {self.args.learning_rate:g}"
        if broken and not self.state.global_step:
            return f"the model's own {broken} holds values that are NaN or infinite. Use another"
        if broken:
            return f"training diverged, and {broken} holds NaN or infinite values. {lower}"
        if self.args.fp16:
            return "a value passed the range of fp16. Set mixed_precision to false"
        name = max(weights, key=lambda name: weights[name].abs().max().item())
        grown = f"{name} has reached {weights[name].abs().max().item():.3g}"
        return f"training diverged, and the outputs overflow ({grown}). {lower}"
