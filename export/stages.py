"""Cutting the graph of a model with exits into stages, which pass hidden states on.

The whole graph stays, for other libraries. Its weights lie in a file beside it, and the stages
point into that file, so that a bundle holds them once.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray

from surespan.backends import pytorch
from surespan.backends.base import pad_pieces
from surespan.backends.onnx.editing import CONTRIB, Editor
from surespan.backends.onnx.session import HIDDEN_IN, HIDDEN_OUT, graph_inputs, input_names
from surespan.backends.pytorch.exits import ExitHead
from surespan.backends.references import LOGIT_TOLERANCE
from surespan.errors import InputError
from surespan.export.precisions.sensitivity import session_for
from surespan.export.precisions.unfusing import mask_by_length, split_skip_norm

# The operators that a layer can end with.
_LAST_STEPS = ("Add", "LayerNormalization", "Mul", "SkipLayerNormalization")
_AXES = ("batch_size", "sequence_length")


def mark_exits(fp32: Path, model: pytorch.Model, layers: Sequence[int], pieces: list[int]) -> None:
    """Rewrite an exported graph with a name for the output of each of some layers.

    Exporters keep no trace of layers, so each is found by the values that it has in PyTorch.

    Args:
        fp32: The graph. Afterwards its weights lie beside it.
        model: The token classifier that it was exported from.
        layers: Those that have an exit.
        pieces: A row to run on both.
    """
    input_ids, mask = map(torch.from_numpy, pad_pieces([pieces]))
    with torch.no_grad():
        output = model(input_ids=input_ids, attention_mask=mask, output_hidden_states=True)
    found = _values_on(fp32, pieces)
    editor = Editor(ir.load(fp32), prefix="exit")
    by_name = ir.convenience.create_value_mapping(editor.model.graph)
    if editor.nodes("EmbedLayerNormalization", domain=CONTRIB):
        # It also gives attention the rows' lengths, and each stage would run it again for those.
        mask_by_length(editor)
    for layer in layers:
        name = _closest(found, output.hidden_states[layer].numpy())
        if name is None:
            raise InputError(
                f"the exported graph of this {model.config.model_type} model has no value that is "
                f"the output of layer {layer}. Try the other --exporter, or train with exits=none."
            )
        _mark(editor, by_name[name], _border(layer))
    editor.finish()
    ir.external_data.load_to_model(editor.model)
    ir.save(editor.model, fp32, external_data=f"{fp32.name}.data")


def _values_on(fp32: Path, pieces: list[int]) -> dict[str, NDArray[np.float32]]:
    """Run a graph on one row, and return each value that may be a layer's output, in order."""
    editor = Editor(ir.load(fp32), prefix="probe")
    names = {}
    for node in list(editor.model.graph):
        if node.op_type in _LAST_STEPS:
            for value in node.outputs:
                if value.name and value.uses():
                    copy = editor.add("Cast", value, to=ir.DataType.FLOAT)
                    copy.dtype = ir.DataType.FLOAT
                    editor.model.graph.outputs.append(copy)
                    names[copy.name] = value.name
    with session_for(editor) as session:
        feed = graph_inputs(input_names(session), *pad_pieces([pieces]))
        return dict(zip(names.values(), session.run(list(names), feed), strict=True))


def _closest(found: Mapping[str, NDArray[np.float32]], wanted: NDArray[np.float32]) -> str | None:
    """Name the value that is `wanted`, but for rounding. Of equal ones, that is the last."""
    name = None
    least = LOGIT_TOLERANCE * np.abs(wanted).max()
    for candidate, values in found.items():
        if values.shape == wanted.shape and (gap := np.abs(values - wanted).max()) <= least:
            name, least = candidate, gap
    return name


def _mark(editor: Editor, value: ir.Value, name: str) -> None:
    """Send a value through a node of its own, whose output keeps its name in every precision."""
    node = value.producer()
    if node and value.index():
        # An encoder that norms before each layer has the next layer's norm fused with this sum.
        value = split_skip_norm(editor, node)
    users = list(value.uses())
    marked = editor.add("Identity", value)
    marked.name = name
    for user, index in users:
        user.replace_input_with(index, marked)


def write_stages(whole: Path, files: Sequence[Path], exits: pytorch.Exits) -> None:
    """Write the graph of each stage.

    Args:
        whole: A graph from `mark_exits`, in any precision.
        files: The files to write beside it: one for each exit, and one for the model's own head.
        exits: The heads. They stay in fp32, at a hundredth of a stage's arithmetic.
    """
    width = exits.inputs_width
    starts = [None, *exits.layers]
    ends = [*exits.layers, None]
    for file, start, end in zip(files, starts, ends, strict=True):
        editor = Editor(ir.load(whole), prefix="stage")
        graph = editor.model.graph
        by_name = ir.convenience.create_value_mapping(graph)
        if start:
            hidden = _named(ir.Value(), HIDDEN_IN, width)
            graph.inputs.append(hidden)
            by_name[_border(start)].replace_all_uses_with(hidden)
        if end:
            [last_logits] = graph.outputs
            last_logits.name = "last_logits"
            head = exits.head_at(end)
            logits = _add_head(editor, by_name[_border(end)], head)
            graph.outputs[0] = _named(logits, "logits", head.outer.out_features)
            graph.outputs.append(_named(by_name[_border(end)], HIDDEN_OUT, width))
        editor.finish()
        ir.save(editor.model, file)


def _add_head(editor: Editor, hidden: ir.Value, head: ExitHead) -> ir.Value:
    """Add what `ExitHead` computes, and return its logits."""

    def stored(weight: torch.Tensor) -> ir.Value:
        return editor.constant(weight.detach().numpy())

    norm = head.norm
    normed = editor.add(
        "LayerNormalization", hidden, stored(norm.weight), stored(norm.bias), epsilon=norm.eps
    )
    inner = editor.add("MatMul", normed, stored(head.inner.weight.T))
    bent = editor.add("Gelu", editor.add("Add", inner, stored(head.inner.bias)), domain=CONTRIB)
    outer = editor.add("MatMul", bent, stored(head.outer.weight.T))
    return editor.add("Add", outer, stored(head.outer.bias))


def _named(value: ir.Value, name: str, width: int) -> ir.Value:
    """Give a value `[rows, length, width]` what a graph's input or output must have."""
    value.name = name
    value.dtype = ir.DataType.FLOAT
    value.shape = ir.Shape([*_AXES, width])
    return value


def _border(layer: int) -> str:
    return f"after_layer_{layer}"
