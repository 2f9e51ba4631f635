"""Taking the weights out of a bundle, which leaves a template (`artifacts/template.py`)."""

import hashlib
import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import get_args

import onnx
from tokenizers import Tokenizer

from surespan.artifacts.adapter import Merged
from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.manifest import MANIFEST, TOKENIZER, Manifest
from surespan.artifacts.template import (
    SUFFIX,
    VOCABULARY_KEYS,
    WEIGHTS,
    Form,
    Weight,
    WeightFiles,
    fill_template,
    merged_model,
)
from surespan.errors import InputError

_NOTE = (
    "These are the figures of the gate that made the template. This bundle was filled from it, "
    "and checked against its hashes."
)
# Anything smaller is a constant of the graph itself.
_FEWEST_VALUES = 9
_WEIGHT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.INT8)
_ALIGNMENT = 4096
_INT8_FORMS: tuple[Form, ...] = ("levels", "scales")


def write_template(bundle: Path, checkpoint: Path, template: Path) -> None:
    """Write all that `fill_template` needs besides the checkpoint and any adapter.

    Args:
        bundle: The bundle of an encoder with BERT's layers.
        checkpoint: The folder of its base checkpoint.
        template: The folder to write into. It has the adapter, if the model has one.
    """
    manifest = read_manifest(bundle)
    known = _possible(merged_model(template, checkpoint), _row_factors(bundle, manifest))
    for path in template.glob(f"*{SUFFIX}"):
        path.unlink()
    for name in (MANIFEST, *manifest.files):
        if ".onnx" not in name:
            shutil.copyfile(bundle / name, template / f"{name}{SUFFIX}")
    files = {}
    for graphs in manifest.graphs.values():
        # The stages of a precision share one file of weights with its whole graph.
        data = _DataFile(f"{graphs[manifest.head]}.data", known)
        for name in graphs.values():
            (template / f"{name}{SUFFIX}").write_bytes(data.stripped(bundle / name))
        files[data.name] = list(data.weights.values())
    (template / WEIGHTS).write_bytes(WeightFiles.dump_json(files, exclude_defaults=True))
    tokenizer = json.loads((bundle / TOKENIZER).read_bytes())
    tokenizer["model"] |= {key: {} for key in VOCABULARY_KEYS if key in tokenizer["model"]}
    (template / f"{TOKENIZER}{SUFFIX}").write_text(json.dumps(tokenizer), encoding="utf-8")

    with tempfile.TemporaryDirectory() as scratch:
        filled = Path(scratch)
        fill_template(template, checkpoint, filled)
        if _tokenizer_of(filled) != _tokenizer_of(bundle):
            raise InputError(f"the tokenizer of {bundle} does not follow from the checkpoint.")
        write_manifest(filled, manifest.changed(parity_note=_NOTE))
        shutil.copyfile(filled / MANIFEST, template / f"{MANIFEST}{SUFFIX}")


def _tokenizer_of(bundle: Path) -> str:
    written: str = Tokenizer.from_file(str(bundle / TOKENIZER)).to_str()
    return written


def _row_factors(bundle: Path, manifest: Manifest) -> list[dict[int, int]]:
    """List the factors by which int8 shrinks some features before each attention."""
    if "int8" not in manifest.graphs:
        return []
    graph = onnx.load_model(bundle / manifest.graphs["int8"][manifest.head]).graph
    divisors = {node.input[1] for node in graph.node if node.op_type == "Div"}
    found = []
    for tensor in graph.initializer:
        if tensor.name in divisors and len(tensor.dims) == 1:
            factors = onnx.numpy_helper.to_array(tensor).tolist()
            found.append({row: int(factor) for row, factor in enumerate(factors) if factor > 1})
    return found


def _possible(model: Merged, row_factors: list[dict[int, int]]) -> dict[bytes, Weight]:
    """Return every weight that export may have made. It joins attention's three projections."""
    read = lru_cache(maxsize=3)(model.tensor)
    known = {}
    for name in model.names():
        is_product = read(name).ndim == 2 and "embeddings" not in name
        weights = list(_forms((name,), is_product=is_product))
        if ".query." in name:
            joined = (name, name.replace("query", "key"), name.replace("query", "value"))
            weights += _forms(joined, is_product=is_product)
        if is_product and ".attention.self." in name:
            for factors, form in product(row_factors, _INT8_FORMS):
                weights.append(
                    Weight(tensors=(name,), transposed=True, form=form, row_factors=factors)
                )
        for weight in weights:
            known[_key(weight.values(read).tobytes())] = weight
    return known


def _forms(names: tuple[str, ...], *, is_product: bool) -> Iterator[Weight]:
    yield Weight(tensors=names)
    yield Weight(tensors=names, form="fp16")
    if is_product:
        for form in get_args(Form):
            yield Weight(tensors=names, transposed=True, form=form)


class _DataFile:
    """Lays out the file that is to hold the weights of some graphs, each weight once."""

    def __init__(self, name: str, known: Mapping[bytes, Weight]) -> None:
        self.name = name
        self.weights: dict[bytes, Weight] = {}
        self._known = known
        self._size = 0

    def stripped(self, graph: Path) -> bytes:
        """Return a graph whose weights point into this file."""
        model = onnx.load_model(graph)
        for tensor in _stored_tensors(model.graph):
            values = onnx.numpy_helper.to_array(tensor)
            if tensor.data_type not in _WEIGHT_TYPES or values.size < _FEWEST_VALUES:
                continue
            key = _key(values.tobytes())
            if key not in self._known and values.ndim == 1:
                # int8 fits a few vectors to each layer. They are small, and stay in the graph.
                continue
            if key not in self._known:
                raise InputError(f"{tensor.name} in {graph} does not follow from the checkpoint.")
            if key not in self.weights:
                self.weights[key] = self._known[key].model_copy(update={"offset": self._size})
                self._size += math.ceil(values.nbytes / _ALIGNMENT) * _ALIGNMENT
            offset = self.weights[key].offset
            onnx.external_data_helper.set_external_data(tensor, self.name, offset, values.nbytes)
            tensor.ClearField("raw_data")
        stripped: bytes = model.SerializeToString()
        return stripped


def _stored_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t


def _key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
