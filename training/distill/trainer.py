"""Training a student on its lessons, with `train`'s loop and checkpoints."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from surespan.artifacts.history import Epoch
from surespan.backends import pytorch
from surespan.backends.base import pad_pieces, plan_batches
from surespan.heads.base import IGNORED
from surespan.training.config import TrainConfig
from surespan.training.distill.config import DistillConfig
from surespan.training.distill.teacher import Lessons
from surespan.training.engine import checkpoints
from surespan.training.engine.callbacks import BestEpoch, ProgressBar, training_bar
from surespan.training.engine.loop import Loop, training_arguments
from surespan.training.engine.precision import mixed_precision
from surespan.training.objective import as_plain_tensors

_TEMPERATURE = 2.0
_LOGIT_WEIGHT = 0.1
_GOLD_WEIGHT = 0.5


class Imitation(nn.Module):
    """The student's loss: softened probabilities, the logits themselves, and any gold tags.

    With the teacher's logits and not only their order, one calibration suits both models.
    """

    def __init__(self, model: pytorch.Model, targets: Tensor, *, mixed: bool) -> None:
        super().__init__()
        self.model = model
        self._mixed = mixed
        self.targets = nn.Buffer(targets, persistent=False)
        self.register_state_dict_post_hook(as_plain_tensors)  # type: ignore[no-untyped-call]

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor, gold: Tensor, words: Tensor, **_: Tensor
    ) -> dict[str, Tensor]:
        with mixed_precision(input_ids.device, wanted=self._mixed):
            by_piece = self.model(input_ids=input_ids, attention_mask=attention_mask).logits
        is_real = attention_mask.bool()
        logits = by_piece[is_real].float()
        places, tags = gold[is_real].unbind(dim=1)
        hard = nn.functional.cross_entropy(logits, tags, ignore_index=IGNORED, reduction="sum")
        total = imitation_loss(logits, self.targets[places]) + _GOLD_WEIGHT * hard
        return {"loss": total / words}


def imitation_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Sum how far `logits` `[..., tags]` are from a teacher's, softened and as they are."""
    softened = (logits / _TEMPERATURE).log_softmax(dim=-1)
    softened_targets = (targets / _TEMPERATURE).log_softmax(dim=-1)
    soft = nn.functional.kl_div(softened, softened_targets, reduction="sum", log_target=True)
    squared_error = (logits - targets).square().mean(dim=-1).sum()
    return _TEMPERATURE**2 * soft + _LOGIT_WEIGHT * squared_error


def seconds_to_learn(
    student: pytorch.Model, rows: Sequence[Sequence[int]], *, mixed: bool
) -> float:
    """Time the gradients for some rows, and change nothing."""
    started = time.perf_counter()
    for batch in plan_batches(list(map(len, rows)), 1_024):
        pieces, mask = pad_pieces([rows[index] for index in batch])
        input_ids = torch.from_numpy(pieces).to(student.device)
        attention_mask = torch.from_numpy(mask).to(student.device)
        with mixed_precision(student.device, wanted=mixed):
            logits = student(input_ids=input_ids, attention_mask=attention_mask).logits
        logits.sum().backward()
    student.zero_grad()
    return time.perf_counter() - started


def teach(
    student: pytorch.Model,
    lessons: Lessons,
    config: DistillConfig,
    *,
    out: Path,
    settings: Mapping[str, Any],
    checkpoint: Path | None,
    score: Callable[[int], Epoch],
    measure: str,
    progress: bool,
) -> None:
    """Leave the student at its best epoch by `score`, which the log calls `measure`."""
    # Trainer's own mixed precision is for GPUs alone, and its patience must outlast the schedule.
    as_training = TrainConfig(
        train=out,
        dev=out,
        model="",
        out=out,
        epochs=config.epochs,
        lr=config.lr,
        seed=config.seed,
        warmup=0.05,
        mixed_precision=False,
        device=student.device.type,
    )
    best = BestEpoch(student, score, patience=config.epochs, measure=measure)
    if checkpoint:
        checkpoints.restore_best(checkpoint, best)
    saver = checkpoints.Checkpoints(
        out,
        minutes=config.checkpoint_minutes,
        settings=settings,
        examples=[],
        best=best,
        since=time.monotonic(),
    )
    objective = Imitation(
        student, torch.from_numpy(lessons.targets()), mixed=config.mixed_precision
    )
    with training_bar(shown=progress) as bar:
        arguments, callbacks = training_arguments(as_training), [best, ProgressBar(bar), saver]
        Loop(objective, arguments, lessons.rows, config.batch_size, callbacks).run(checkpoint)
