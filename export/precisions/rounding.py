"""An fp16 graph that rounds on a CPU as it would on a GPU, for its gate.

Left alone, ONNX Runtime computes such a graph in fp32 on a CPU, where nothing overflows.
"""

from pathlib import Path

import numpy as np
import onnx_ir as ir

from surespan.backends.onnx.editing import Editor, constant_of
from surespan.export.precisions.unfusing import split_projections

_LARGEST = float(np.finfo(np.float16).max)


def write_rounding_graph(fp16: Path, graph: Path) -> None:
    """Write a graph in fp32 in which each value that `fp16` holds in halves is rounded to one.

    Sums inside an operator stay in fp32, as they do on tensor cores.
    """
    editor = Editor(ir.load(fp16), "rounding")
    # So that queries, keys and values are rounded too.
    split_projections(editor)
    editor.finish()
    halves: set[ir.Value] = set()
    for value in list(editor.model.graph.initializers.values()):
        array = constant_of(value)
        if array is not None and array.dtype == np.float16:
            single = editor.constant(array.astype(np.float32))
            value.replace_all_uses_with(single)
            halves.add(single)

    for node in list(editor.model.graph):
        if node.op_type == "Cast":
            if node.attributes.get_int("to") != ir.DataType.FLOAT16:
                continue
            node.attributes["to"] = ir.AttrInt64("to", ir.DataType.FLOAT)
        elif halves.isdisjoint(node.inputs):
            continue
        exact = node.outputs[0]
        exact.dtype = ir.DataType.FLOAT
        users = list(exact.uses())
        rounded = _rounded(editor, exact)
        halves.add(rounded)
        for user, index in users:
            user.replace_input_with(index, rounded)
    editor.finish()
    ir.save(editor.model, graph, external_data=f"{graph.name}.data")


def _rounded(editor: Editor, value: ir.Value) -> ir.Value:
    """Round by arithmetic, since ONNX Runtime removes a cast to fp16 and back."""

    def number(constant: float) -> ir.Value:
        return editor.constant(np.float32(constant))

    # Veltkamp's split keeps the top 11 of a float's 24 bits.
    scaled = editor.add("Mul", value, number(2**13 + 1))
    short = editor.add("Sub", scaled, editor.add("Sub", scaled, value))
    overflows = editor.add("Greater", editor.add("Abs", short), number(_LARGEST))
    return editor.add("Where", overflows, number(np.inf), short)
