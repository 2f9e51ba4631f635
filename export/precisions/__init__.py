"""The fp16 and int8 graphs, each rewritten from the fp32 graph of either exporter."""

from pathlib import Path

import onnx_ir as ir

from surespan.backends.onnx.editing import Editor
from surespan.export.precisions.fp16 import to_fp16
from surespan.export.precisions.int8 import Fitting, to_int8


def write_fp16(fp32: Path, graph: Path) -> None:
    """Rewrite an exporter's graph in fp16. Its weights lie beside it if those of `fp32` do."""
    editor = Editor(ir.load(fp32))
    to_fp16(editor)
    editor.finish()
    editor.save(graph)


def write_int8(fp32: Path, graph: Path, fitting: Fitting) -> None:
    """Do as `write_fp16` does, in int8. `fitting` is what was measured on some rows."""
    editor = Editor(ir.load(fp32))
    to_int8(editor, fitting)
    editor.finish()
    editor.save(graph)
