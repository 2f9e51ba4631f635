"""A bundle without its weights, and filling it from a checkpoint with numpy alone.

A template is a folder. It has the bundle's files, each with SUFFIX after its name. Its graphs keep
their weights in a file beside them, which it lacks, and its tokenizer has no vocabulary. WEIGHTS
says how each weight follows from the checkpoint, with the template's ADAPTER merged in if it has
one. The manifest has the hashes of the result.
"""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, TypeAdapter

from surespan.artifacts.adapter import ADAPTER, TENSORS, Array, Merged
from surespan.artifacts.manifest import TOKENIZER
from surespan.records import Record

SUFFIX = ".template"
WEIGHTS = "weights.json"
_WORD_PIECES = "vocab.txt"
# The parts of a tokenizer's model that a template leaves out.
VOCABULARY_KEYS = ("vocab", "merges")
SMALLEST_SCALE = np.float32(1e-12)
# Without VNNI, x86 adds two products in 16 bits, and 2 x 255 x 64 is the most that fits.
_LARGEST_LEVEL = 64
_THREADS = 4

Form = Literal["fp32", "fp16", "levels", "scales"]


class Weight(Record):
    """Some tensors of the checkpoint, joined along their first axis, at `offset` in its file."""

    tensors: tuple[str, ...]
    transposed: bool = False
    form: Form = "fp32"
    offset: int = 0
    # What some rows of a transposed matrix are multiplied by, before it is quantised.
    row_factors: dict[int, int] = Field(default_factory=dict)

    def values(self, read: Callable[[str], Array]) -> Array:
        """Compute the weight. `read` gives the checkpoint's tensor of a name."""
        parts = [read(name) for name in self.tensors]
        # Joining copies, and a table of embeddings can take most of a gigabyte.
        joined = np.concatenate(parts) if len(parts) > 1 else parts[0]
        if self.transposed:
            joined = joined.T
        if self.form == "fp32":
            return joined
        if self.form == "fp16":
            return joined.astype(np.float16)
        factors = np.ones((len(joined), 1), dtype=np.float32)
        factors[list(self.row_factors), 0] = list(self.row_factors.values())
        levels, scales = quantise_columns(joined * factors)
        if self.form == "levels":
            return levels
        return scales


# By the name of the file that holds them.
WeightFiles = TypeAdapter(dict[str, list[Weight]])


def quantise_columns(weights: Array) -> tuple[Array, Array]:
    """Return a matrix as int8 levels, and the scale of each column."""
    scales = np.maximum(np.abs(weights).max(axis=0) / _LARGEST_LEVEL, SMALLEST_SCALE)
    return np.round(weights / scales).astype(np.int8), scales


def vocabulary_file(template: Path) -> str:
    """Name the checkpoint's file that has the vocabulary. A BERT's may have no tokenizer.json."""
    tokenizer = json.loads((template / f"{TOKENIZER}{SUFFIX}").read_bytes())
    return _WORD_PIECES if tokenizer["model"]["type"] == "WordPiece" else TOKENIZER


def merged_model(template: Path, checkpoint: Path) -> Merged:
    """Return the tensors that a template's weights follow from."""
    adapter = template / ADAPTER
    return Merged(checkpoint / TENSORS, adapter if adapter.exists() else None)


def fill_template(template: Path, checkpoint: Path, bundle: Path) -> None:
    """Write a bundle's files. Opening the bundle checks them.

    Args:
        template: The folder that `export.template.write_template` wrote.
        checkpoint: The folder with TENSORS and the `vocabulary_file`.
        bundle: An empty folder.
    """
    for path in template.glob(f"*{SUFFIX}"):
        shutil.copyfile(path, bundle / path.stem)
    _fill_vocabulary(bundle / TOKENIZER, checkpoint / vocabulary_file(template))

    # By module, so that a tensor is merged once for all its precisions.
    places = defaultdict(list)
    for name, weights in WeightFiles.validate_json((template / WEIGHTS).read_bytes()).items():
        (bundle / name).touch()
        for weight in weights:
            module = weight.tensors[0].rsplit(".", 2)[0]
            places[module].append((weight, bundle / name))
    write = partial(_write_weights, merged_model(template, checkpoint))
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(write, places.values()))


def _write_weights(model: Merged, places: list[tuple[Weight, Path]]) -> None:
    read = cache(model.tensor)
    for weight, path in places:
        with path.open("r+b") as stream:
            stream.seek(weight.offset)
            stream.write(np.ascontiguousarray(weight.values(read)).data)


def _fill_vocabulary(path: Path, vocabulary: Path) -> None:
    tokenizer = json.loads(path.read_bytes())
    text = vocabulary.read_text(encoding="utf-8")
    if vocabulary.name == _WORD_PIECES:
        pieces = text.removesuffix("\n").split("\n")
        tokenizer["model"]["vocab"] = {piece: number for number, piece in enumerate(pieces)}
    else:
        model = json.loads(text)["model"]
        tokenizer["model"] |= {key: model[key] for key in VOCABULARY_KEYS if key in model}
    path.write_bytes(json.dumps(tokenizer).encode())
