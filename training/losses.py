"""Losses over choices: a word's tag, or one of the MRC head's yes-or-no answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from surespan.heads.base import IGNORED
from surespan.training.config import TrainConfig

# A power below 1 has an infinite slope at 0, so 1 - p is kept above this.
_LEAST_COMPLEMENT = 1e-12


@dataclass(frozen=True, kw_only=True)
class Dice:
    """The Dice loss of Li et al. (2020), on the probability of class 1."""

    alpha: float
    gamma: float

    def __call__(self, log_probability: Tensor, truth: Tensor) -> Tensor:
        damped = _complement(log_probability) ** self.alpha * log_probability.exp()
        overlap = 2 * (damped * truth).sum() + self.gamma
        return 1 - overlap / (damped.square().sum() + truth.sum() + self.gamma)


@dataclass(frozen=True, kw_only=True)
class ChoiceLoss:
    """A base loss under MoM (Nemoto, Kitada and Iyatomi, "Majority or Minority"):

        lambda * base  +  (1 - lambda) * (sum of l over the choices whose gold is `outside`) / M

    The base is (sum of l) / M, or `dice`. With q the smoothed target, a choice's loss l is

        weights[gold] * -sum_k q_k * (1 - p_k) ** gamma * log p_k

    which with the defaults is plain cross-entropy.
    """

    outside: int = 0
    mom_lambda: float = 1.0
    gamma: float = 0.0
    weights: Sequence[float] | None = None
    smoothing: float = 0.0
    dice: Dice | None = None

    def __call__(
        self, logits: Tensor, gold: Tensor, words: Tensor | float | None = None, share: float = 1.0
    ) -> Tensor:
        """From logits `[..., classes]` and gold classes `[...]`, which may be IGNORED.

        `words` is M, by default the number of gold classes. Dice is one ratio and not a sum, so
        where an update has several batches it counts by this batch's `share`.
        """
        known = gold != IGNORED
        logs, gold = logits[known].float().log_softmax(dim=-1), gold[known]
        count = max(len(gold), 1) if words is None else words
        by_class = -logs * _complement(logs) ** self.gamma if self.gamma else -logs
        each = by_class.gather(-1, gold[:, None])[:, 0]
        if self.smoothing:
            each = (1 - self.smoothing) * each + self.smoothing * by_class.mean(dim=-1)
        if self.weights is not None:
            each = each * logs.new_tensor(self.weights)[gold]
        base = share * self.dice(logs[:, 1], gold) if self.dice else each.sum() / count
        majority = (each * (gold == self.outside)).sum() / count
        return self.mom_lambda * base + (1 - self.mom_lambda) * majority


def make_loss(config: TrainConfig, *, outside: int, counts: Sequence[int]) -> ChoiceLoss:
    """Make a recipe's loss. `counts` says how often each class is gold in the training data."""
    base, alpha = config.base_loss, config.focal_alpha
    weights = None
    if base == "weighted":
        # Each class that occurs gets the same total weight, and the mean over words stays 1.
        classes = sum(map(bool, counts))
        weights = [sum(counts) / (classes * max(count, 1)) for count in counts]
    elif base == "focal" and alpha is not None:
        weights = [1 - alpha if index == outside else alpha for index in range(len(counts))]
    return ChoiceLoss(
        outside=outside,
        mom_lambda=config.mom_lambda if config.loss == "mom" else 1.0,
        gamma=config.focal_gamma if base == "focal" else 0.0,
        weights=weights,
        smoothing=config.smoothing,
        dice=Dice(alpha=config.dice_alpha, gamma=config.dice_gamma) if base == "dice" else None,
    )


def _complement(log_probability: Tensor) -> Tensor:
    return (-log_probability.expm1()).clamp(min=_LEAST_COMPLEMENT)
