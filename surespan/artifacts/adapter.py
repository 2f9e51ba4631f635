"""A model as its base checkpoint and a small file of changes, merged alike on every machine.

The file is safetensors. A changed matrix NAME has the int8 factors `NAME.up` and `NAME.down`, and
a scale for each of its rows and columns. Any other tensor is whole, and is new to the base.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from surespan.artifacts.stages import EXITS_FILE

ADAPTER = "adapter.safetensors"
TENSORS = "model.safetensors"
# Before the name of each tensor of the exits' heads.
EXITS = "exits."
UP = ".up"
DOWN = ".down"
ROW_SCALES = ".row_scales"
COLUMN_SCALES = ".column_scales"
PARTS = (UP, DOWN, ROW_SCALES, COLUMN_SCALES)
_OF_PRETRAINING = re.compile(r"^lm_head\.|\.pooler\.|\.position_ids$")

Array = NDArray[Any]


class Merged:
    """Reads a model's tensors, one at a time.

    Args:
        base: The base checkpoint's safetensors file.
        adapter: The file of changes, or None for the base as it is.
    """

    def __init__(self, base: Path, adapter: Path | None) -> None:
        self._base = safe_open(base, "numpy")
        self._changes = load_file(adapter) if adapter else {}

    def names(self) -> list[str]:
        whole = [name for name in self._changes if not name.endswith(PARTS)]
        return sorted({*self._base.keys(), *whole})

    def tensor(self, name: str) -> Array:
        if name in self._changes:
            return self._changes[name].astype(np.float32)
        base: Array = self._base.get_tensor(name)
        if name + UP not in self._changes:
            return base
        up, down, row_scales, column_scales = (self._changes[name + part] for part in PARTS)
        # Every partial sum is an integer below 2**24, so no BLAS can round it another way.
        change: Array = up.astype(np.float32) @ down.astype(np.float32)
        change *= row_scales[:, None]
        change *= column_scales
        change += base
        return change

    def save(self, folder: Path) -> None:
        """Write the tensors as a run holds them, without the base's heads for pretraining."""
        model = {}
        exits = {}
        for name in self.names():
            if _OF_PRETRAINING.search(name):
                continue
            if name.startswith(EXITS):
                exits[name.removeprefix(EXITS)] = self.tensor(name)
            else:
                model[name] = self.tensor(name)
        save_file(model, folder / TENSORS, metadata={"format": "pt"})
        if exits:
            save_file(exits, folder / EXITS_FILE)
