"""Half precision for CUDA: the encoder's weight products, fused attention and GELU.

All else stays in fp32: embeddings, norms, the residual sums, any unfused softmax, and the head.
ONNX Runtime's converter works the other way round, and turns whatever it is not told to keep.
"""

from functools import cache

import numpy as np
import onnx_ir as ir

from surespan.export.precisions.editing import CONTRIB, Editor, constant_of
from surespan.export.precisions.fusing import fuse_attention
from surespan.export.precisions.unfusing import input_of, mask_by_length


def to_fp16(editor: Editor) -> None:
    mask_by_length(editor)
    # Each node to convert, and how many of its leading inputs are floats.
    floats = {node: 2 for node, _ in editor.encoder_products()}
    for node in editor.nodes("BiasGelu", "Gelu", "FastGelu", domain=CONTRIB):
        if node.inputs[0] and node.inputs[0].producer() in floats:
            floats[node] = len(node.inputs)
    for node in editor.nodes("Attention", domain=CONTRIB):
        if input_of(node, 5) is None:
            floats[node] = 3
    floats |= {node: len(node.inputs) for node in fuse_attention(editor)}

    halves: dict[ir.Value, ir.Value] = {}
    for node in floats:
        half = node.outputs[0]
        whole = editor.add("Cast", None, to=ir.DataType.FLOAT)
        half.replace_all_uses_with(whole)
        half.dtype = ir.DataType.FLOAT16
        cast = whole.producer()
        assert cast is not None
        cast.replace_input_with(0, half)
        halves[whole] = half

    @cache
    def halved(value: ir.Value) -> ir.Value:
        array = constant_of(value)
        if array is not None:
            return editor.constant(array.astype(np.float16))
        return halves.get(value) or editor.add("Cast", value, to=ir.DataType.FLOAT16)

    for node, count in floats.items():
        for index, value in enumerate(node.inputs[:count]):
            node.replace_input_with(index, value and halved(value))
