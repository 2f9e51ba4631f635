"""Losses over words."""

from dataclasses import dataclass

import torch
from torch import Tensor

from surespan.tagger.head import IGNORED


@dataclass(frozen=True, kw_only=True)
class TaggerLoss:
    """Cross-entropy under the MoM loss of Nemoto, Kitada and Iyatomi ("Majority or Minority").

        lambda * (sum over all words) / M  +  (1 - lambda) * (sum over words tagged O) / M

    M counts all labelled words in both terms. Lambda 1 is plain cross-entropy.
    """

    outside: int
    mom_lambda: float = 1.0

    def __call__(self, logits: Tensor, tags: Tensor, words: Tensor | int | None = None) -> Tensor:
        """From logits `[rows, length, tags]` and gold tags `[rows, length]`.

        `words` is M for the whole update, where that spans several batches or processes.
        """
        tags = tags.flatten()
        each = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1).float(), tags, ignore_index=IGNORED, reduction="none"
        )
        majority = each[tags == self.outside].sum()
        total = self.mom_lambda * each.sum() + (1 - self.mom_lambda) * majority
        count = (tags != IGNORED).sum() if words is None else torch.as_tensor(words)
        return total / count.clamp(min=1)
