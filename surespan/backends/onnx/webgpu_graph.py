"""Rewriting a bundle's graph, as it is opened, into operators that WebGPU computes correctly.

A stored graph is fused for CPUs and CUDA. Version 0.5 of the WebGPU provider has these gaps:

- `Attention` takes no `mask_index`, and there is no `EmbedLayerNormalization` or `FusedMatMul`.
  They would run on the CPU.
- Its fused attention gives wrong numbers for rows of 32 pieces or more on the software drivers,
  and so could not be tested. One cause is that it assumes at least 8 lanes in a subgroup.
- `And` gives wrong values for some shapes that it must broadcast, as in ModernBERT's local mask.
- `Sin` and `Cos` need only be right to 2^-11 on a GPU, which moves logits past fp32's limit.
"""

import math
from functools import cache, partial
from pathlib import Path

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

# Added to the score of a padding piece. Unlike fp32's lowest value, it cannot overflow.
_HIDDEN = -1e9
_LOGIC = ("And", "Or", "Xor", "Not")
_BY_HEAD = [0, 2, 1, 3]
_KEYS_BY_HEAD = [0, 2, 3, 1]


def write_for_webgpu(stored: Path, graph: Path) -> list[str]:
    """Write the `stored` graph anew as `graph`, and name the nodes that must stay on the CPU."""
    editor = Editor(ir.load(stored), prefix="webgpu")
    _split_embedding_norms(editor)
    _split_attention(editor)
    _split_transposed_products(editor)
    editor.finish()
    rotary_tables = _with_sources(editor.nodes("Sin", "Cos"))
    on_cpu = []
    for number, node in enumerate(editor.model.graph):
        if node in rotary_tables or _makes_indices_or_masks(node):
            node.name = f"on_cpu_{number}"
            on_cpu.append(node.name)
    editor.save(graph)
    return on_cpu


def _makes_indices_or_masks(node: ir.Node) -> bool:
    """WebGPU has only some of these, and each change of device waits for the GPU."""
    # On the CPU, it would fetch a whole tensor only to measure it.
    if node.op_type == "Shape":
        return False
    dtype = node.outputs[0].dtype
    return node.op_type in _LOGIC or (dtype is not None and not dtype.is_floating_point())


def _with_sources(nodes: list[ir.Node]) -> set[ir.Node]:
    """Return these nodes and those that they read from, back to the shapes and any product."""
    found = set()
    while nodes:
        node = nodes.pop()
        if node not in found and node.op_type not in ("Shape", "MatMul"):
            found.add(node)
            nodes.extend(node.predecessors())
    return found


def _split_transposed_products(editor: Editor) -> None:
    """Replace each FusedMatMul that only transposes its second input, as DeBERTa's do."""
    for node in editor.nodes("FusedMatMul", domain=CONTRIB):
        left, right = node.inputs
        settings = {name: attribute.value for name, attribute in node.attributes.items()}
        if settings != {"transB": 1} or right is None or right.shape is None:
            continue
        *batch, rows, columns = range(len(right.shape))
        transposed = editor.add("Transpose", right, perm=[*batch, columns, rows])
        node.outputs[0].replace_all_uses_with(editor.add("MatMul", left, transposed))


def _split_embedding_norms(editor: Editor) -> None:
    """Replace each EmbedLayerNormalization, which optimum's graphs have, by its parts."""
    for node in editor.nodes("EmbedLayerNormalization", domain=CONTRIB):
        pieces, types, piece_table, position_table, type_table, gain, shift, mask, positions = (
            input_of(node, index) for index in range(9)
        )
        if positions is None:
            positions = _positions(editor, pieces)
        total = editor.add(
            "Add",
            editor.add("Gather", piece_table, pieces),
            editor.add("Gather", position_table, positions),
        )
        if types and type_table:
            total = editor.add("Add", total, editor.add("Gather", type_table, types))
        epsilon = node.attributes.get_float("epsilon", 1e-12)
        normalised = editor.add("LayerNormalization", total, gain, shift, epsilon=epsilon)
        # Attention reads the second output as lengths, or as the mask that they are counted from.
        for output, replacement in zip(node.outputs, (normalised, mask, total), strict=False):
            if replacement:
                output.replace_all_uses_with(replacement)


def _split_attention(editor: Editor) -> None:
    """Replace each fused attention by products and a softmax."""
    padding_bias = cache(partial(_padding_bias, editor))
    for node in editor.nodes("Attention", "MultiHeadAttention", domain=CONTRIB):
        heads = node.attributes["num_heads"].as_int()
        scale = node.attributes.get_float("scale", 0)
        if node.op_type == "Attention":
            weights = constant_of(node.inputs[1])
            if weights is None or node.attributes.get_int("do_rotary"):
                continue
            parts = _projections(editor, node)
            scale = scale or 1 / math.sqrt(weights.shape[1] / 3 / heads)
            mask = input_of(node, MASK_INDEX)
        else:
            # Only the form that our fp16 export writes. Any other stays fused.
            if not scale or any(node.inputs[3:ATTENTION_BIAS]):
                continue
            parts = list(node.inputs[:3])
            mask = None

        biases = []
        if mask:
            biases.append(padding_bias(mask))
        if bias := input_of(node, ATTENTION_BIAS):
            biases.append(editor.add("Cast", bias, to=ir.DataType.FLOAT))
        dtype = node.outputs[0].dtype or ir.DataType.FLOAT
        attended = _attend(editor, parts, biases, heads=heads, scale=scale, dtype=dtype)
        node.outputs[0].replace_all_uses_with(attended)


def _projections(editor: Editor, node: ir.Node) -> list[ir.Value | None]:
    """Return the queries, keys and values of an Attention node, each `[rows, length, hidden]`."""
    weights = constant_of(node.inputs[1])
    assert weights is not None
    parts: list[ir.Value | None] = []
    for matrix in np.split(weights, 3, axis=1):
        parts.append(editor.add("MatMul", node.inputs[0], editor.constant(matrix)))
    biases = constant_of(input_of(node, PROJECTION_BIAS))
    if biases is not None:
        for index, bias in enumerate(np.split(biases, 3)):
            parts[index] = editor.add("Add", parts[index], editor.constant(bias))
    return parts


def _attend(
    editor: Editor,
    parts: list[ir.Value | None],
    biases: list[ir.Value],
    *,
    heads: int,
    scale: float,
    dtype: ir.DataType,
) -> ir.Value:
    """Add softmax(scale * QK + biases) V. The products are in `dtype`, and the softmax in fp32."""
    by_head = editor.constant(np.array([0, 0, heads, -1]))
    queries, keys, values = [editor.add("Reshape", part, by_head) for part in parts]
    # Before the product, which could overflow in fp16.
    queries = editor.add("Mul", queries, editor.constant(np.array(scale, dtype.numpy())))
    queries = editor.add("Transpose", queries, perm=_BY_HEAD)
    keys = editor.add("Transpose", keys, perm=_KEYS_BY_HEAD)
    values = editor.add("Transpose", values, perm=_BY_HEAD)

    scores = editor.add("Cast", editor.add("MatMul", queries, keys), to=ir.DataType.FLOAT)
    for bias in biases:
        scores = editor.add("Add", scores, bias)
    shares = editor.add("Cast", editor.add("Softmax", scores, axis=-1), to=dtype)
    attended = editor.add("Transpose", editor.add("MatMul", shares, values), perm=_BY_HEAD)
    return editor.add("Reshape", attended, editor.constant(np.array([0, 0, -1])))


def _padding_bias(editor: Editor, mask: ir.Value) -> ir.Value:
    """Turn lengths `[rows]`, or a mask `[rows, length]`, into a bias `[rows, 1, 1, length]`."""
    whole_numbers = editor.add("Cast", mask, to=ir.DataType.INT64)
    by_row = editor.add("Reshape", whole_numbers, editor.constant(np.array([0, -1])))
    lengths = editor.add("ReduceSum", by_row, editor.constant(np.array([1])))
    lengths = editor.add("Reshape", lengths, editor.constant(np.array([-1, 1, 1, 1])))
    is_piece = editor.add("Less", _positions(editor, editor.input("input_ids")), lengths)
    shown, hidden = editor.constant(np.float32(0)), editor.constant(np.float32(_HIDDEN))
    return editor.add("Where", is_piece, shown, hidden)


def _positions(editor: Editor, pieces: ir.Value | None) -> ir.Value:
    """Return 0, 1, 2 and so on, for the length of `pieces`, which is `[rows, length]`."""
    zero, one = editor.constant(np.int64(0)), editor.constant(np.int64(1))
    length = editor.add("Gather", editor.add("Shape", pieces), one)
    return editor.add("Range", zero, length, one)
