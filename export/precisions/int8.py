"""Integer matrix products for CPUs, with a scale for each piece's activations.

Stock dynamic quantisation takes one scale over the whole batch, so a text's answer would depend
on its batch mates.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from surespan.artifacts.template import SMALLEST_SCALE, quantise_columns
from surespan.backends.onnx.editing import CONTRIB, Editor, constant_of
from surespan.export.precisions.unfusing import mask_by_length, split_projections, split_skip_norms

# GELU goes no lower than -0.17, so nearly all of the 256 levels can go to positive values.
_ZERO_POINT_AFTER_GELU = 16
_ZERO_POINT = 128


# The products that read one input, such as query, key and value. They share its quantisation.
Layer = list[tuple[ir.Node, NDArray[Any]]]


@dataclass(frozen=True)
class Fitting:
    """What data says of the layers, in the order of `open_layers`."""

    # Of each one's input.
    means: Sequence[NDArray[np.float32]]
    # The numbers of those that stay in fp32.
    kept: Collection[int] = ()


def to_int8(editor: Editor, fitting: Fitting | None = None) -> None:
    """Quantise every layer, or with a `fitting` those that it does not keep in fp32."""
    for number, layer in enumerate(open_layers(editor)):
        if fitting is None:
            products = integer_products(editor, layer, None)
        elif number in fitting.kept:
            continue
        else:
            products = integer_products(editor, layer, fitting.means[number])
        for (node, _), product in zip(layer, products, strict=True):
            node.outputs[0].replace_all_uses_with(product)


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


def integer_products(
    editor: Editor, layer: Layer, mean: NDArray[np.float32] | None
) -> list[ir.Value]:
    """Add a layer's int8 form beside it, and return an output for each of its products.

    Given the input's `mean`, that part of the product is exact. A few features of a BERT are
    always large, and would otherwise take most of the levels and magnify the weights' rounding.
    """
    rows = layer[0][0].inputs[0]
    assert rows is not None
    source = rows.producer()
    follows_gelu = bool(source and "Gelu" in source.op_type)
    if mean is not None and not follows_gelu:
        rows = editor.add("Sub", rows, editor.constant(mean))
    zero = _ZERO_POINT_AFTER_GELU if follows_gelu else _ZERO_POINT
    levels, row_scales, zero_point = _quantise_rows(editor, rows, zero)
    products = []
    for _, weights in layer:
        weight_levels, column_scales = quantise_columns(weights)
        product = editor.add(
            "MatMulIntegerToFloat",
            levels,
            editor.constant(weight_levels),
            row_scales,
            editor.constant(column_scales),
            zero_point,
            domain=CONTRIB,
        )
        if mean is not None:
            missing = weights
            if follows_gelu:
                # The mean was not taken out, so it lacks only the weights' rounding error.
                missing = weights - weight_levels * column_scales
            product = editor.add("Add", product, editor.constant(mean @ missing))
        products.append(product)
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
