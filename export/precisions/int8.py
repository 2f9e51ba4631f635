"""Integer matrix products for CPUs, with a scale for each piece's activations.

Stock dynamic quantisation takes one scale over the whole batch, so a text's answer would depend
on its batch mates.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from surespan.artifacts.template import SMALLEST_SCALE, quantise_columns
from surespan.backends.onnx.editing import CONTRIB, Editor, constant_of, input_of
from surespan.export.precisions.unfusing import mask_by_length, split_projections, split_skip_norms

# GELU goes no lower than -0.17, so nearly all of the 256 levels can go to positive values.
_ZERO_POINT_AFTER_GELU = 16
_ZERO_POINT = 128
# MultiHeadAttention's input after the query, the key and the value.
_ATTENTION_BIAS_INPUT = 3


# The products that read one input, such as query, key and value. They share its quantisation.
Layer = list[tuple[ir.Node, NDArray[Any]]]


class Moments(NamedTuple):
    """The mean and the standard deviation of each feature of a layer's input, `[width]`."""

    mean: NDArray[np.float32]
    spread: NDArray[np.float32]


@dataclass(frozen=True)
class Fitting:
    """What data says of the layers, in the order of `open_layers`."""

    inputs: Sequence[Moments]
    # The numbers of those that stay in fp32.
    kept: Collection[int] = ()


def to_int8(editor: Editor, fitting: Fitting) -> None:
    """Quantise every layer that the `fitting` does not keep in fp32."""
    for number, layer in enumerate(open_layers(editor)):
        if number in fitting.kept:
            continue
        products = integer_products(editor, layer, fitting.inputs[number])
        for (node, _), product in zip(layer, products, strict=True):
            node.outputs[0].replace_all_uses_with(product)
            _move_into_bias(editor, product)


def _move_into_bias(editor: Editor, total: ir.Value) -> None:
    """Spare a sum with a constant its own pass, where the next operator adds a bias anyway."""
    addition = total.producer()
    if addition is None or len(total.uses()) != 1:
        return
    [(user, index)] = total.uses()
    product, added = addition.inputs[0], constant_of(addition.inputs[1])
    assert added is not None
    if user.op_type == "MultiHeadAttention":
        # Its bias is those of the query, the key and the value, joined.
        place, parts, part = _ATTENTION_BIAS_INPUT, 3, index
    elif user.op_type in ("Add", "BiasGelu", "FastGelu"):
        place, parts, part = 1 - index, 1, 0
    else:
        return
    bias = constant_of(input_of(user, place))
    if bias is not None and bias.shape == (parts * len(added),):
        moved = bias.reshape(parts, -1).copy()
        moved[part] += added
        user.replace_input_with(place, editor.constant(moved.ravel()))
        user.replace_input_with(index, product)


def open_layers(editor: Editor) -> list[Layer]:
    """Make the rewrites that come before quantising, and list the layers."""
    mask_by_length(editor)
    split_projections(editor)
    split_skip_norms(editor)
    _halve_embeddings(editor)
    layers: dict[ir.Value | None, Layer] = defaultdict(list)
    for node, weights in editor.encoder_products():
        layers[node.inputs[0]].append((node, weights))
    return list(layers.values())


def integer_products(editor: Editor, layer: Layer, moments: Moments) -> list[ir.Value]:
    """Add a layer's int8 form beside it, and return an output for each of its products.

    The part of a product that comes from the input's mean is exact. A few features of a BERT are
    always large, and would otherwise take most of the levels and magnify the weights' rounding.
    Those that also swing widely are shrunk before attention, and their weights grow to match.
    """
    mean = moments.mean
    rows = layer[0][0].inputs[0]
    assert rows is not None
    source = rows.producer()
    follows_gelu = bool(source and "Gelu" in source.op_type)
    if not follows_gelu:
        rows = editor.add("Sub", rows, editor.constant(mean))
    factors = np.ones_like(mean)
    # Elsewhere the weights lose as much by it as the input gains.
    if len(layer) > 1 and not follows_gelu and (usual := np.median(moments.spread)):
        factors = np.sqrt(moments.spread / usual).round().clip(min=1)
    if factors.max() > 1:
        rows = editor.add("Div", rows, editor.constant(factors))
    zero = _ZERO_POINT_AFTER_GELU if follows_gelu else _ZERO_POINT
    levels, row_scales, zero_point = _quantise_rows(editor, rows, zero)
    products = []
    for _, weights in layer:
        weight_levels, column_scales = quantise_columns(weights * factors[:, None])
        product = editor.add(
            "MatMulIntegerToFloat",
            levels,
            editor.constant(weight_levels),
            row_scales,
            editor.constant(column_scales),
            zero_point,
            domain=CONTRIB,
        )
        missing = weights
        if follows_gelu:
            # The mean was not taken out, so it lacks only the weights' rounding error.
            missing = weights - weight_levels * column_scales
        products.append(editor.add("Add", product, editor.constant(mean @ missing)))
    return products


def _halve_embeddings(editor: Editor) -> None:
    """Store the embeddings in fp16. In fp32 they are half of BERT's graph, and most of XLM-R's."""
    for node in editor.nodes("Gather"):
        stored, pieces = node.inputs
        table = constant_of(stored)
        if pieces and pieces.name == "input_ids" and table is not None:
            rows = editor.add("Gather", editor.constant(table.astype(np.float16)), pieces)
            node.outputs[0].replace_all_uses_with(editor.add("Cast", rows, to=ir.DataType.FLOAT))


def _quantise_rows(
    editor: Editor, rows: ir.Value, zero: int
) -> tuple[ir.Value, ir.Value, ir.Value]:
    """Return levels `[..., width]`, each row's scale `[..., 1]`, and the level that means zero."""
    highest = editor.reduce("ReduceMax", rows)
    for_highest = editor.add("Div", highest, editor.constant(np.float32(255 - zero)))
    lowest = editor.reduce("ReduceMin", rows)
    for_lowest = editor.add("Div", lowest, editor.constant(np.float32(-zero)))
    scales = editor.add("Max", for_highest, for_lowest, editor.constant(SMALLEST_SCALE))
    scaled = editor.add("Mul", rows, editor.add("Reciprocal", scales))
    zero_point = editor.constant(np.uint8(zero))
    levels = editor.add("QuantizeLinear", scaled, editor.constant(np.float32(1)), zero_point)
    return levels, scales, zero_point
