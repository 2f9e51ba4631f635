"""Half precision for GPUs: the encoder's weight products, fused attention and GELU.

All else stays in fp32: embeddings, norms, the residual sums, any unfused softmax, and the head.
ONNX Runtime's converter works the other way round, and turns whatever it is not told to keep.
"""

from functools import cache

import numpy as np
import onnx_ir as ir

from surespan.backends.onnx.editing import ATTENTION_BIAS, CONTRIB, Editor, constant_of, input_of
from surespan.export.precisions.fusing import fuse_attention
from surespan.export.precisions.unfusing import mask_by_length


def to_fp16(editor: Editor) -> None:
    """Convert the chosen nodes, with casts where they meet the rest of the graph."""
    mask_by_length(editor)
    float_inputs = _nodes_to_convert(editor)
    # Between two converted nodes the value stays in fp16, and its cast to fp32 goes unused.
    before_cast: dict[ir.Value, ir.Value] = {}
    for node in float_inputs:
        half = node.outputs[0]
        before_cast[_cast_back(editor, half)] = half

    @cache
    def in_fp16(value: ir.Value) -> ir.Value:
        array = constant_of(value)
        if array is not None:
            return editor.constant(array.astype(np.float16))
        if value in before_cast:
            return before_cast[value]
        return editor.add("Cast", value, to=ir.DataType.FLOAT16)

    for node, count in float_inputs.items():
        for index, value in enumerate(node.inputs[:count]):
            if value is not None:
                node.replace_input_with(index, in_fp16(value))


def _nodes_to_convert(editor: Editor) -> dict[ir.Node, int]:
    """Return each node to convert, and how many of its leading inputs are floats."""
    float_inputs = {node: 2 for node, _ in editor.encoder_products()}
    for node in editor.nodes("BiasGelu", "Gelu", "FastGelu", domain=CONTRIB):
        if node.inputs[0] and node.inputs[0].producer() in float_inputs:
            float_inputs[node] = len(node.inputs)
    for node in editor.nodes("Attention", domain=CONTRIB):
        if input_of(node, ATTENTION_BIAS) is None:
            float_inputs[node] = 3
    for node in fuse_attention(editor):
        float_inputs[node] = len(node.inputs)
    return float_inputs


def _cast_back(editor: Editor, output: ir.Value) -> ir.Value:
    """Make an output fp16, and return the cast to fp32 that its consumers now read."""
    # The cast gets its input last, or it would be made to read its output.
    single = editor.add("Cast", None, to=ir.DataType.FLOAT)
    output.replace_all_uses_with(single)
    output.dtype = ir.DataType.FLOAT16
    cast = single.producer()
    assert cast is not None
    cast.replace_input_with(0, output)
    return single
