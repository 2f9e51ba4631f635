"""The fp16 and int8 graphs, each rewritten from the fp32 graph of either exporter."""

from pathlib import Path

import onnx_ir as ir

from surespan.backends.onnx.editing import Editor
from surespan.export.precisions.fp16 import to_fp16
from surespan.export.precisions.int8 import Fitting, to_int8


def write_precision(
    fp32: Path, precision: str, graph: Path, fitting: Fitting | None = None
) -> None:
    """Rewrite a graph in a lower precision.

    Args:
        fp32: The graph that an exporter wrote.
        precision: "fp16" or "int8".
        graph: The .onnx file to write. Its weights lie beside it if those of `fp32` do.
        fitting: For int8, what was measured on data.
    """
    editor = Editor(ir.load(fp32))
    if precision == "int8":
        to_int8(editor, fitting)
    else:
        to_fp16(editor)
    editor.finish()
    editor.save(graph)
