"""What happens between steps and epochs."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from surespan.artifacts.history import Epoch
from surespan.errors import DivergedError
from surespan.training.tracking import Tracked

logger = logging.getLogger(__name__)


class BestEpoch(TrainerCallback):
    """Scores each epoch, stops when none gains, and leaves the model with the best one's weights.

    Args:
        model: The model that is being trained.
        score: Scores the model as it now is, given the epoch's number from 1.
        patience: Stop after this many epochs with no higher F1.
        margin: Epochs whose F1 is within this of the highest count as equal to it.
        measure: What the log calls the F1.
    """

    def __init__(
        self,
        model: nn.Module,
        score: Callable[[int], Epoch],
        *,
        patience: int,
        margin: float = 0,
        measure: str = "dev F1",
    ) -> None:
        self._margin = margin
        self._measure = measure
        self._model = model
        self._score = score
        self._patience = patience
        self._weights: dict[str, Tensor] = {}
        self.epochs: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        """The epoch with the best dev F1; of equals the latest, which has trained longest."""
        enough = self._highest().dev_f1 - self._margin
        equals = [epoch for epoch in self.epochs if epoch.dev_f1 >= enough]
        return equals[-1]

    def state(self) -> dict[str, Any]:
        """Return the best weights and all scores so far, as data for a checkpoint."""
        return {"weights": self._weights, "epochs": [dict(epoch) for epoch in self.epochs]}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` returned."""
        self._weights = state["weights"]
        self.epochs = [Epoch(**epoch) for epoch in state["epochs"]]

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        number = len(self.epochs) + 1
        for parameter in self._model.parameters():
            if not parameter.isfinite().all():
                raise DivergedError(
                    f"training diverged in epoch {number}: some weights are NaN or infinite. "
                    f"Use a lower --lr than {args.learning_rate:g}."
                )
        self.epochs.append(self._score(number))
        logger.info("Epoch %d: %s %.2f.", number, self._measure, 100 * self.epochs[-1].dev_f1)
        if self.best.epoch == number:
            for name, weight in self._model.state_dict().items():
                self._weights[name] = weight.to("cpu", copy=True)
        last_gain = self._highest()
        # On a small corpus F1 stays at zero for the first epochs, which is no plateau.
        is_stalled = last_gain.dev_f1 > 0 and number - last_gain.epoch >= self._patience
        if is_stalled and number < args.num_train_epochs:
            logger.info(
                "Stopping: no higher %s since epoch %d. Keeping epoch %d, which is as good.",
                self._measure,
                last_gain.epoch,
                self.best.epoch,
            )
            control.should_training_stop = True

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._model.load_state_dict(self._weights)

    def _highest(self) -> Epoch:
        """Return the first epoch that reached the highest F1."""
        return max(self.epochs, key=lambda epoch: epoch.dev_f1)


@contextmanager
def training_bar(*, shown: bool) -> Iterator["tqdm[Any]"]:
    """Open a bar for `ProgressBar`, which is drawn only if `shown`. Log lines go above it."""
    # A log file gets the bar once a minute, not ten times a second.
    interval = 0.1 if sys.stderr.isatty() else 60
    loggers = [logging.getLogger("surespan")] if shown else []
    with (
        tqdm(desc="Training", unit="step", disable=not shown, mininterval=interval) as bar,
        logging_redirect_tqdm(loggers),
    ):
        yield bar


class ProgressBar(TrainerCallback):
    """Shows steps and loss on stderr. Trainer's bar would print its logs to stdout."""

    def __init__(self, bar: "tqdm[Any]") -> None:
        self._bar = bar

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar.total = state.max_steps
        self._bar.initial = self._bar.n = self._bar.last_print_n = state.global_step

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar.update()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any
    ) -> None:
        if "loss" in more["logs"]:
            self._bar.set_postfix(loss=more["logs"]["loss"], refresh=False)


class Curves(TrainerCallback):
    """Passes what Trainer logs, such as the loss and each epoch's scores, on to MLflow."""

    def __init__(self, tracked: Tracked) -> None:
        self._tracked = tracked

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any
    ) -> None:
        self._tracked.metrics(more["logs"], step=state.global_step)
