"""Losses over choices: a word's tag, or one of the MRC head's yes-or-no answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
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

    which with the defaults is plain cross-entropy. The classes that a corpus is silent on are first
    summed into `outside`.
    """

    outside: int = 0
    mom_lambda: float = 1.0
    gamma: float = 0.0
    weights: Sequence[float] | None = None
    smoothing: float = 0.0
    dice: Dice | None = None

    def __call__(
        self,
        logits: Tensor,
        gold: Tensor,
        words: Tensor | float | None = None,
        share: float = 1.0,
        silent: Tensor | None = None,
    ) -> Tensor:
        """Return the loss, a scalar.

        Args:
            logits: `[..., classes]`.
            gold: Each choice's class, `[...]`, or IGNORED.
            words: M; by default the number of choices that are not IGNORED.
            share: This batch's part of its update. Dice is one ratio and not a sum, so it counts
                by this where an update has several batches.
            silent: The classes that a gold `outside` does not rule out; it broadcasts to `logits`.
        """
        known = gold != IGNORED
        log_probabilities = logits[known].float().log_softmax(dim=-1)
        gold = gold[known]
        if words is None:
            words = max(len(gold), 1)
        classes: Tensor | int = logits.shape[-1]
        if silent is not None:
            silent = silent.expand_as(logits)[known]
            log_probabilities = self._summed_into_outside(log_probabilities, silent)
            classes = (~silent).sum(dim=-1)
        losses = self._of_each_choice(log_probabilities, gold, classes)
        if self.dice:
            base = share * self.dice(log_probabilities[:, 1], gold)
        else:
            base = losses.sum() / words
        majority = (losses * (gold == self.outside)).sum() / words
        return self.mom_lambda * base + (1 - self.mom_lambda) * majority

    def _summed_into_outside(self, log_probabilities: Tensor, silent: Tensor) -> Tensor:
        """Give `outside` the silent classes' probability, and them a log of 0, which is no loss."""
        is_outside = torch.arange(silent.shape[-1], device=silent.device) == self.outside
        summed = log_probabilities.where(silent | is_outside, -torch.inf).logsumexp(-1, True)
        # Rounding can take the sum just past 1.
        return summed.clamp(max=0).where(is_outside, log_probabilities.masked_fill(silent, 0))

    def _of_each_choice(
        self, log_probabilities: Tensor, gold: Tensor, classes: Tensor | int
    ) -> Tensor:
        """Return l, `[choices]`, from log probabilities `[choices, classes]`."""
        by_class = -log_probabilities
        if self.gamma:
            by_class = by_class * _complement(log_probabilities) ** self.gamma
        losses = by_class.gather(-1, gold[:, None])[:, 0]
        if self.smoothing:
            uniform = by_class.sum(dim=-1) / classes
            losses = (1 - self.smoothing) * losses + self.smoothing * uniform
        if self.weights is not None:
            losses = losses * log_probabilities.new_tensor(self.weights)[gold]
        return losses


def make_loss(config: TrainConfig, *, outside: int, counts: Sequence[int]) -> ChoiceLoss:
    """Make a recipe's loss.

    Args:
        config: The recipe.
        outside: The majority class: the tag O, or the answer "no".
        counts: How often each class is gold in the training data.
    """
    loss = ChoiceLoss(outside=outside, smoothing=config.smoothing)
    if config.loss == "mom":
        loss = replace(loss, mom_lambda=config.mom_lambda)
    if config.base_loss == "weighted":
        return replace(loss, weights=_balanced_weights(counts))
    if config.base_loss == "dice":
        return replace(loss, dice=Dice(alpha=config.dice_alpha, gamma=config.dice_gamma))
    if config.base_loss == "focal":
        loss = replace(loss, gamma=config.focal_gamma)
        if config.focal_alpha is not None:
            weights = [config.focal_alpha] * len(counts)
            weights[outside] = 1 - config.focal_alpha
            loss = replace(loss, weights=weights)
    return loss


def _balanced_weights(counts: Sequence[int]) -> list[float]:
    """Give each class that occurs the same total weight, so that the mean over words stays 1."""
    classes = len(counts) - counts.count(0)
    return [sum(counts) / (classes * max(count, 1)) for count in counts]


def _complement(log_probability: Tensor) -> Tensor:
    return (-log_probability.expm1()).clamp(min=_LEAST_COMPLEMENT)
