"""New training examples from old ones. Only `melm` and `perplexity` need PyTorch."""

from surespan.training.augment.growing import new_examples

__all__ = ["new_examples"]
