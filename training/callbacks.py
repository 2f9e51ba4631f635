"""What happens between steps and epochs."""

import logging
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from surespan.artifacts.manifest import Epoch
from surespan.errors import InputError

logger = logging.getLogger(__name__)


class BestEpoch(TrainerCallback):
    """Keeps the weights of the epoch with the best dev F1, and stops when none comes."""

    def __init__(self, model: nn.Module, dev_f1: Callable[[], float], *, patience: int) -> None:
        self._model = model
        self._dev_f1 = dev_f1
        self._patience = patience
        self._weights: dict[str, Tensor] = {}
        self.epochs: list[Epoch] = []

    @property
    def best(self) -> Epoch:
        """Of equals the latest, which has trained longest."""
        return max(reversed(self.epochs), key=lambda epoch: epoch.dev_f1)

    def on_epoch_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        number = len(self.epochs) + 1
        if not all(weight.isfinite().all() for weight in self._model.parameters()):
            raise InputError(
                f"training diverged in epoch {number}: some weights are no longer numbers. "
                f"Use a lower --lr than {args.learning_rate:g}."
            )
        self.epochs.append(Epoch(epoch=number, dev_f1=self._dev_f1()))
        logger.info("Epoch %d: dev F1 %.2f.", number, 100 * self.epochs[-1].dev_f1)
        if self.best.epoch == number:
            weights = self._model.state_dict().items()
            self._weights = {name: weight.to("cpu", copy=True) for name, weight in weights}
        last_gain = max(self.epochs, key=lambda epoch: epoch.dev_f1)
        # On a small corpus F1 stays at zero for the first epochs, which is no plateau.
        if last_gain.dev_f1 > 0 and number - last_gain.epoch >= self._patience:
            logger.info("Stopping: no better dev F1 since epoch %d.", last_gain.epoch)
            control.should_training_stop = True

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._model.load_state_dict(self._weights)


class ProgressBar(TrainerCallback):
    """Steps and loss on stderr. Trainer's own bar prints its logs to stdout."""

    def __init__(self, bar: "tqdm[Any]") -> None:
        self._bar = bar

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        self._bar.total = state.max_steps
        self._bar.update()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **more: Any
    ) -> None:
        if "loss" in more["logs"]:
            self._bar.set_postfix(loss=more["logs"]["loss"], refresh=False)
