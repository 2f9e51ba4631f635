"""Heads that read an encoder's earlier layers, so that an easy sentence can stop there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self, cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from surespan.artifacts.locate import Location
from surespan.artifacts.stages import EXITS_FILE
from surespan.backends.pytorch.checkpoints import Model
from surespan.errors import InputError, whole_message

_INNER_WIDTH = 256


class ExitHead(nn.Module):
    """From a layer's hidden states `[..., width]` to logits. `export/stages.py` has it in ONNX."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        # Some encoders norm only before each layer, and their states grow with depth.
        self.norm = nn.LayerNorm(width)
        self.inner = nn.Linear(width, min(width, _INNER_WIDTH))
        self.outer = nn.Linear(self.inner.out_features, outputs)

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.outer(nn.functional.gelu(self.inner(self.norm(hidden))))
        return logits


class Exits(nn.ModuleDict):
    """New heads for a token classifier, by the number of layers before each.

    They are no part of the classifier, which so stays a checkpoint that other libraries open.
    """

    def __init__(self, model: Model, layers: Sequence[int]) -> None:
        config = model.config
        super().__init__({str(n): ExitHead(config.hidden_size, config.num_labels) for n in layers})
        self.layers = list(layers)
        self.inputs_width: int = config.hidden_size
        self.to(model.device)

    @classmethod
    def load(cls, run: Location, model: Model, layers: Sequence[int]) -> Self:
        """Load the heads that `save` wrote into a run."""
        exits = cls(model, layers)
        try:
            exits.load_state_dict(load_file(run.folder / EXITS_FILE))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise InputError(
                f"the exits of {run.name} do not fit its model ({whole_message(error)}). "
                "Copy the run again from its source, or make it again."
            ) from error
        return exits

    def save(self, run: Path) -> None:
        """Write the heads into a run's folder."""
        weights = {name: weight.cpu() for name, weight in self.state_dict().items()}
        save_file(weights, run / EXITS_FILE)

    def head_at(self, layer: int) -> ExitHead:
        return cast(ExitHead, self[str(layer)])

    def inputs(self, hidden_states: Sequence[Tensor]) -> Tensor:
        """Pick what the heads read, `[exits, ..., width]`, from a model's `hidden_states`."""
        return torch.stack([hidden_states[layer] for layer in self.layers])

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the logits `[exits, ..., outputs]` for `inputs`."""
        return torch.stack(
            [head(hidden) for head, hidden in zip(self.values(), inputs, strict=True)]
        )
