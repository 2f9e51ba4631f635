"""A model and its loss as one module, which is what Trainer runs and saves."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from surespan.backends.pytorch import Exits, Model
from surespan.heads import mrc
from surespan.heads.base import IGNORED
from surespan.training.config import TrainConfig
from surespan.training.engine.precision import gains_from_cpu_bf16
from surespan.training.losses import ChoiceLoss, make_loss
from surespan.training.rows import TrainingRow

# About one word in twenty starts an entity of a given label. From even odds, the first steps
# would go on that alone, and would score nearly every pair of words.
_RARE = -3.0
# Of the squared error from the starting model's logits, beside the loss on the gold.
_TEACHER_WEIGHT = 1.0
# Of each exit's loss, beside that of the last head.
_EXIT_WEIGHT = 0.5


class Objective(nn.Module):
    """A model and its loss.

    Args:
        model: A token classifier.
        loss: The loss on its choices.
        mrc_weights: Those of the MRC head's start, end and pair losses; None for the tagger.
        exits: Early heads, which learn under the same loss.
        cpu_bf16: Run the model in bf16 on the CPU.
    """

    def __init__(
        self,
        model: Model,
        loss: ChoiceLoss,
        mrc_weights: Sequence[float] | None = None,
        *,
        exits: Exits | None = None,
        cpu_bf16: bool = False,
    ) -> None:
        super().__init__()
        self._cpu_bf16 = cpu_bf16
        self.model = model
        self.exits = exits
        self._loss = loss
        self._mrc_weights = mrc_weights
        self.register_state_dict_post_hook(as_plain_tensors)  # type: ignore[no-untyped-call]

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        positions: Tensor,
        gold: Tensor,
        pairs: Tensor,
        words: Tensor,
        silent: Tensor | None = None,
        taught: Tensor | None = None,
    ) -> dict[str, Tensor]:
        """Return the `loss` on a batch of `EpochBatches`. `collate` gives the shapes."""

        def loss_of(logits: Tensor) -> Tensor:
            error: Tensor | float = 0.0
            if taught is not None:
                error = _squared_error(logits, taught) / words
                # A new label must rise above the old ones, and may not push them down.
                logits = logits.where(taught.isnan(), logits.detach())
            if self._mrc_weights is None:
                by_word = None if silent is None else silent[:, None]
                loss = self._loss(logits, gold[..., 0], words, silent=by_word)
            else:
                loss = self._mrc_loss(logits, gold, pairs, words)
            return loss + _TEACHER_WEIGHT * error

        with torch.autocast("cpu", torch.bfloat16, enabled=self._cpu_bf16):
            output = self.model(
                input_ids=input_ids,
                attention_mask=attention_mask,
                output_hidden_states=bool(self.exits),
            )
        logits = output.logits.float().take_along_dim(positions[..., None], dim=1)
        loss = loss_of(logits)
        if self.exits:
            hidden = self.exits.inputs(output.hidden_states).float()
            for early in self.exits(hidden.take_along_dim(positions[None, ..., None], dim=2)):
                loss = loss + _EXIT_WEIGHT * loss_of(early)
        return {"loss": loss}

    def _mrc_loss(self, logits: Tensor, gold: Tensor, pairs: Tensor, words: Tensor) -> Tensor:
        assert self._mrc_weights is not None
        share = float((gold != IGNORED).any(dim=-1).sum() / words)
        answers = [
            (logits[..., mrc.START], gold[..., 0]),
            (logits[..., mrc.END], gold[..., 1]),
            _candidate_pairs(logits, gold, pairs),
        ]
        losses = []
        for weight, (log_odds, truth) in zip(self._mrc_weights, answers, strict=True):
            # As a choice between two classes, of which "no" has the logit 0.
            no_and_yes = nn.functional.pad(log_odds[..., None], (1, 0))
            losses.append(weight * self._loss(no_and_yes, truth, words, share))
        return torch.stack(losses).sum()


def _squared_error(logits: Tensor, taught: Tensor) -> Tensor:
    """Sum, over the words, the mean squared error of the outputs that have a target."""
    known = ~taught.isnan()
    errors = (logits - taught.nan_to_num()).square() * known
    return (errors.sum(dim=-1) / known.sum(dim=-1).clamp(min=1)).sum()


def make_objective(
    model: Model, rows: Sequence[TrainingRow], config: TrainConfig, exits: Exits | None = None
) -> Objective:
    """Join a model to its recipe's loss.

    Args:
        model: From `untrained`.
        rows: All the training rows, whose class frequencies a weighted loss needs.
        config: The recipe.
        exits: The model's early heads, if it has any.
    """
    if config.head == "mrc":
        classes = 2
        outside = 0
        mrc_weights = config.mrc_weights
    else:
        classes = model.config.num_labels
        outside = model.config.label2id["O"]
        mrc_weights = None
    gold = np.concatenate([row.gold.ravel() for row in rows])
    counts = np.bincount(gold[gold != IGNORED], minlength=classes)
    loss = make_loss(config, outside=outside, counts=counts.tolist())
    cpu_bf16 = config.mixed_precision and gains_from_cpu_bf16(model)
    if cpu_bf16:
        # There the gradient of PyTorch's fused attention is slower than the plain formula's.
        model.set_attn_implementation("eager")
    return Objective(model, loss, mrc_weights, exits=exits, cpu_bf16=cpu_bf16)


def start_mrc_head(output: nn.Linear) -> None:
    """Give a new head's outputs a first guess of "no"."""
    bias = output.bias
    if bias is not None:
        with torch.no_grad():
            bias[[mrc.START, mrc.END, mrc.BREAK]] = _RARE


def pair_logits(logits: Tensor, row: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Score pairs of words as `surespan.heads.mrc.pair_logits` does, with gradients.

    Args:
        logits: `[rows, words, OUTPUTS]`.
        row, first, last: Each pair's row, first word and last word; each is `[pairs]`.

    Returns:
        The log odds that each pair is an entity, `[pairs]`.
    """
    hidden = (logits[row, first, mrc.AS_FIRST] + logits[row, last, mrc.AS_LAST]).relu()
    breaks = nn.functional.softplus(logits[..., mrc.BREAK]).cumsum(dim=1)
    scores = (hidden * logits.new_tensor(mrc.PAIR_WEIGHTS)).sum(dim=-1)
    return scores - (breaks[row, last] - breaks[row, first])


def as_plain_tensors(_module: nn.Module, state: dict[str, Tensor], *_: object) -> None:
    """Copy weights for safetensors, which refuses tied or transposed ones."""
    for name, weight in state.items():
        state[name] = weight.to("cpu", copy=True).contiguous()


def _candidate_pairs(logits: Tensor, gold: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log odds and truth of each pair of a predicted or gold start and end."""
    is_predicted = (logits[..., [mrc.START, mrc.END]] > 0) & (gold != IGNORED)
    is_edge = is_predicted | (gold == 1)
    # [rows, first word, last word]
    all_pairs = is_edge[:, :, None, 0] & is_edge[:, None, :, 1]
    candidates = all_pairs.triu().tril(mrc.LONGEST_ENTITY - 1)
    truth = torch.zeros_like(candidates)
    truth[pairs.unbind(dim=1)] = True
    row, first, last = candidates.nonzero(as_tuple=True)
    return pair_logits(logits, row, first, last), truth[candidates].long()
