"""Keeping a model steady while it learns a new label, so that its old outputs hardly move."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torch import Tensor, nn
from torch.nn.utils import parametrize

from surespan.backends.pytorch import Model, output_layer

# How much faster new outputs learn. A weight is divided by a power of two with no rounding.
_QUICKER = 64


def turn_off_dropout(model: Model) -> None:
    """Turn dropout off, under which a model could not match its own earlier logits."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0


def freeze_lower_half(model: Model) -> None:
    """Train only what follows the middle of the encoder's layers, which is also faster."""
    count = getattr(model.config, "num_hidden_layers", 0)
    for layers in model.base_model.modules():
        if isinstance(layers, nn.ModuleList) and len(layers) == count:
            first_trained = next(layers[count // 2].parameters())
            for weight in model.base_model.parameters():
                if weight is first_trained:
                    return
                weight.requires_grad_(False)


class _Scaled(nn.Module):
    """Stores each row of a weight divided by its scale, so that Adam moves it that much faster."""

    def __init__(self, scale: Tensor) -> None:
        super().__init__()
        self.scale = nn.Buffer(scale[:, None], persistent=False)

    def forward(self, stored: Tensor) -> Tensor:
        return stored * self.scale

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight / self.scale


@contextmanager
def quickened(model: Model, is_new: Sequence[bool]) -> Iterator[None]:
    """Let new outputs learn far faster than the rest of a model, for a block.

    They then find features of their own. Otherwise the encoder would have to bend those that the
    old outputs read.

    Args:
        model: A token classifier.
        is_new: For each output. With none, the model is left as it is.
    """
    if not any(is_new):
        yield
        return
    layer = output_layer(model)
    scale = layer.weight.new_tensor([_QUICKER if new else 1 for new in is_new])
    parametrize.register_parametrization(layer, "weight", _Scaled(scale))
    yield
    parametrize.remove_parametrizations(layer, "weight")
