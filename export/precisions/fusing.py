"""Fusing the attention that the exporters leave in parts because of its rotary positions."""

import numpy as np
import onnx_ir as ir

from surespan.backends.onnx.editing import CONTRIB, Editor, constant_of, input_of

_BY_HEAD = [0, 2, 1, 3]
_KEYS_BY_HEAD = [0, 2, 3, 1]
# It hides a position as well as fp32's lowest value does, and fp16 can hold it.
_LOWEST_BIAS = -1e4


def fuse_attention(editor: Editor) -> list[ir.Node]:
    """Replace each softmax(scale * QK + bias) V, as in ModernBERT, and return the new nodes."""
    fused = []
    for node in editor.nodes("Transpose"):
        weights, values = _inputs(_transposed(node.outputs[0], _BY_HEAD), "MatMul")
        scaled, bias = _inputs(_inputs(weights, "Softmax")[0], "Add")
        product, factor = _inputs(scaled, "Mul")
        queries, keys = _inputs(product, "MatMul")
        values = _transposed(values, _BY_HEAD)
        # Each is [rows, length, heads, width].
        parts = [_transposed(queries, _BY_HEAD), _transposed(keys, _KEYS_BY_HEAD), values]
        scale = constant_of(factor)
        shape = constant_of(_inputs(values, "Reshape")[1])
        if None in parts or scale is None or shape is None or shape[2] < 1:
            continue
        flat = editor.constant(np.array([0, 0, -1]))
        queries, keys, values = [editor.add("Reshape", part, flat) for part in parts]
        attended = editor.add(
            "MultiHeadAttention",
            queries,
            keys,
            values,
            None,
            None,
            editor.add("Max", bias, editor.constant(np.float32(_LOWEST_BIAS))),
            domain=CONTRIB,
            num_heads=int(shape[2]),
            scale=float(scale.item()),
        )
        node.outputs[0].replace_all_uses_with(
            editor.add("Reshape", attended, editor.constant(shape))
        )
        attention = attended.producer()
        assert attention is not None
        fused.append(attention)
    return fused


def _producer(value: ir.Value | None, operator: str) -> ir.Node | None:
    """Return the node that gives `value`, if it has this operator."""
    if value is None:
        return None
    node = value.producer()
    if node is None or node.op_type != operator:
        return None
    return node


def _inputs(value: ir.Value | None, operator: str) -> tuple[ir.Value | None, ir.Value | None]:
    """Return the first two inputs of the node that gives `value`, if it has this operator."""
    node = _producer(value, operator)
    if node is None:
        return None, None
    return input_of(node, 0), input_of(node, 1)


def _transposed(value: ir.Value | None, order: list[int]) -> ir.Value | None:
    """Return what was transposed to give `value`, if its axes were put in this order."""
    node = _producer(value, "Transpose")
    if node and list(node.attributes.get_ints("perm", ())) == order:
        return node.inputs[0]
    return None
