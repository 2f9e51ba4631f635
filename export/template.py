"""Taking the weights out of a BERT's bundle, which leaves a template (`artifacts/template.py`)."""

import hashlib
import json
import math
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import get_args

import onnx
from safetensors.numpy import load_file

from surespan.artifacts.folder import read_manifest, write_manifest
from surespan.artifacts.manifest import MANIFEST, TOKENIZER
from surespan.artifacts.template import (
    SUFFIX,
    TENSORS,
    WEIGHTS,
    Array,
    Form,
    Weight,
    WeightFiles,
    fill_template,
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


def write_template(bundle: Path, checkpoint: Path, template: Path) -> None:
    """Write all that `fill_template` needs besides the checkpoint.

    Args:
        bundle: The bundle of a BERT.
        checkpoint: The folder of the checkpoint that it was exported from.
        template: The folder to write into.
    """
    manifest = read_manifest(bundle)
    tensors = load_file(checkpoint / TENSORS)
    known = {}
    for weight in _possible(tensors):
        known[_key(weight.values(tensors.__getitem__).tobytes())] = weight
    for name in (MANIFEST, *manifest.files):
        shutil.copyfile(bundle / name, template / f"{name}{SUFFIX}")
    files = {}
    for name in manifest.graph_files():
        files[f"{name}.data"] = _strip(template / f"{name}{SUFFIX}", known)
    (template / WEIGHTS).write_bytes(WeightFiles.dump_json(files, exclude_defaults=True))
    tokenizer = json.loads((bundle / TOKENIZER).read_bytes())
    tokenizer["model"]["vocab"] = {}
    (template / f"{TOKENIZER}{SUFFIX}").write_text(json.dumps(tokenizer), encoding="utf-8")

    with tempfile.TemporaryDirectory() as scratch:
        fill_template(template, checkpoint, Path(scratch))
        write_manifest(Path(scratch), manifest.changed(parity_note=_NOTE))
        shutil.copyfile(Path(scratch, MANIFEST), template / f"{MANIFEST}{SUFFIX}")


def _possible(tensors: Mapping[str, Array]) -> Iterator[Weight]:
    """Yield every weight that export may have made. It joins attention's three projections."""
    for name, values in tensors.items():
        yield from _forms((name,), values.ndim)
        if ".query." in name:
            joined = (name, name.replace("query", "key"), name.replace("query", "value"))
            yield from _forms(joined, values.ndim)


def _forms(names: tuple[str, ...], axes: int) -> Iterator[Weight]:
    yield Weight(tensors=names)
    yield Weight(tensors=names, form="fp16")
    if axes == 2:
        for form in get_args(Form):
            yield Weight(tensors=names, transposed=True, form=form)


def _strip(path: Path, known: Mapping[bytes, Weight]) -> list[Weight]:
    """Point a graph's weights at a file beside it, and return what that file is to hold."""
    model = onnx.load_model(path, "protobuf")
    weights = []
    offset = 0
    for tensor in _stored_tensors(model.graph):
        values = onnx.numpy_helper.to_array(tensor)
        if tensor.data_type not in _WEIGHT_TYPES or values.size < _FEWEST_VALUES:
            continue
        weight = known.get(_key(values.tobytes()))
        if weight is None:
            raise InputError(f"{tensor.name} in {path.stem} does not follow from the checkpoint.")
        weights.append(weight.model_copy(update={"offset": offset}))
        onnx.external_data_helper.set_external_data(
            tensor, f"{path.stem}.data", offset, values.nbytes
        )
        tensor.ClearField("raw_data")
        offset += math.ceil(values.nbytes / _ALIGNMENT) * _ALIGNMENT
    path.write_bytes(model.SerializeToString())
    return weights


def _stored_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("t"):
                yield attribute.t


def _key(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
