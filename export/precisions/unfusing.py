"""Rewrites that open a fused graph to a lower precision, and themselves round nothing."""

import numpy as np
import onnx_ir as ir

from surespan.backends.onnx.editing import (
    ATTENTION_BIAS,
    CONTRIB,
    MASK_INDEX,
    PROJECTION_BIAS,
    Editor,
    constant_of,
    input_of,
)


def mask_by_length(editor: Editor) -> None:
    """Give Attention each row's length, in place of a bias that only hides right padding.

    CUDA's fastest attention kernels take lengths and no bias, and fp16 cannot hold the bias's
    lowest value. A bias that adds positions is not a plain Where, and is left alone. A causal
    mask would be mistaken for padding, and the gate then leaves the graph out.
    """
    mask = editor.input("attention_mask")
    total = editor.add("ReduceSum", mask, editor.constant(np.array([1])), keepdims=0)
    lengths = editor.add("Cast", total, to=ir.DataType.INT32)
    for node in editor.nodes("Attention", domain=CONTRIB):
        bias = input_of(node, ATTENTION_BIAS)
        source = bias and bias.producer()
        if source and source.op_type == "Where":
            node.replace_input_with(ATTENTION_BIAS, None)
        elif bias or input_of(node, MASK_INDEX) is None:
            continue
        node.replace_input_with(MASK_INDEX, lengths)


def split_projections(editor: Editor) -> None:
    """Take the query, key and value weights out of Attention, as separate MatMuls."""
    for node in editor.nodes("Attention", domain=CONTRIB):
        packed = constant_of(node.inputs[1])
        if packed is None or node.attributes.get_int("do_rotary"):
            continue
        sizes = node.attributes.get_ints("qkv_hidden_sizes") or [packed.shape[1] // 3] * 3
        inputs: list[ir.Value | None] = []
        for weights in np.split(packed, np.cumsum(sizes[:2]), axis=1):
            inputs.append(editor.add("MatMul", node.inputs[0], editor.constant(weights)))
        for index in (PROJECTION_BIAS, MASK_INDEX, ATTENTION_BIAS):
            inputs.append(input_of(node, index))
        attributes = {}
        for name in ("num_heads", "scale", "unidirectional", "mask_filter_value"):
            if name in node.attributes:
                attributes[name] = node.attributes[name].value
        attended = editor.add("MultiHeadAttention", *inputs, domain=CONTRIB, **attributes)
        node.outputs[0].replace_all_uses_with(attended)


def split_skip_norms(editor: Editor) -> None:
    """Unfuse each norm into additions and a LayerNormalization, five times as fast on a CPU."""
    for node in editor.nodes("SkipLayerNormalization", domain=CONTRIB):
        split_skip_norm(editor, node)


def split_skip_norm(editor: Editor, node: ir.Node) -> ir.Value:
    """Unfuse one SkipLayerNormalization, and return the sum that it normalises."""
    value, skip, gain, shift, bias = (input_of(node, index) for index in range(5))
    if bias:
        value = editor.add("Add", value, bias)
    total = editor.add("Add", value, skip)
    epsilon = node.attributes.get_float("epsilon", 1e-12)
    normalised = editor.add("LayerNormalization", total, gain, shift, epsilon=epsilon)
    node.outputs[0].replace_all_uses_with(normalised)
    # Models that normalise before each block carry the sum itself onward.
    for output in node.outputs[3:]:
        output.replace_all_uses_with(total)
    return total
