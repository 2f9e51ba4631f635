"""A bundle without its weights, and filling it from a checkpoint with numpy alone.

A template is a folder. It has the bundle's files, each with SUFFIX after its name. Its graphs keep
their weights in a file beside them, which it lacks, and its tokenizer has no vocabulary. WEIGHTS
says how each weight follows from the checkpoint, and the manifest has the hashes of the result.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter
from safetensors import safe_open

from surespan.artifacts.manifest import TOKENIZER
from surespan.records import Record

SUFFIX = ".template"
WEIGHTS = "weights.json"
# What is read from the checkpoint.
TENSORS = "model.safetensors"
VOCABULARY = "vocab.txt"
SMALLEST_SCALE = np.float32(1e-12)
# Without VNNI, x86 adds two products in 16 bits, and 2 x 255 x 64 is the most that fits.
_LARGEST_LEVEL = 64

Array = NDArray[Any]
Form = Literal["fp32", "fp16", "levels", "scales"]


class Weight(Record):
    """Some tensors of the checkpoint, joined along their first axis, at `offset` in its file."""

    tensors: tuple[str, ...]
    transposed: bool = False
    form: Form = "fp32"
    offset: int = 0

    def values(self, read: Callable[[str], Array]) -> Array:
        """Compute the weight. `read` gives the checkpoint's tensor of a name."""
        joined = np.concatenate([read(name) for name in self.tensors])
        if self.transposed:
            joined = joined.T
        if self.form == "fp32":
            return joined
        if self.form == "fp16":
            return joined.astype(np.float16)
        levels, scales = quantise_columns(joined)
        if self.form == "levels":
            return levels
        return scales


# By the name of the file that holds them.
WeightFiles = TypeAdapter(dict[str, list[Weight]])


def quantise_columns(weights: Array) -> tuple[Array, Array]:
    """Return a matrix as int8 levels, and the scale of each column."""
    scales = np.maximum(np.abs(weights).max(axis=0) / _LARGEST_LEVEL, SMALLEST_SCALE)
    return np.round(weights / scales).astype(np.int8), scales


def fill_template(template: Path, checkpoint: Path, bundle: Path) -> None:
    """Write a bundle's files. Opening the bundle checks them.

    Args:
        template: The folder that `export.template.write_template` wrote.
        checkpoint: The folder with TENSORS and VOCABULARY.
        bundle: An empty folder.
    """
    for path in template.glob(f"*{SUFFIX}"):
        shutil.copyfile(path, bundle / path.stem)

    tokenizer = json.loads((bundle / TOKENIZER).read_bytes())
    pieces = (checkpoint / VOCABULARY).read_text(encoding="utf-8").removesuffix("\n").split("\n")
    tokenizer["model"]["vocab"] = {piece: number for number, piece in enumerate(pieces)}
    (bundle / TOKENIZER).write_bytes(json.dumps(tokenizer).encode())

    with safe_open(checkpoint / TENSORS, "numpy") as tensors:
        for name, weights in WeightFiles.validate_json((template / WEIGHTS).read_bytes()).items():
            with (bundle / name).open("wb") as stream:
                for weight in weights:
                    stream.seek(weight.offset)
                    stream.write(weight.values(tensors.get_tensor).tobytes())
