"""transformers' exporter, with its ONNX Runtime fusions."""

from pathlib import Path
from typing import Any

import onnx_ir
import torch
from transformers.exporters.configs import OnnxConfig
from transformers.exporters.exporter_onnx import OnnxExporter

from surespan.backends.base import pad_pieces
from surespan.backends.pytorch import Model
from surespan.export.exporters import needs_external_data


def write_graph(model: Model, sample: list[list[int]], graph: Path) -> None:
    """Export a model in fp32.

    Args:
        model: A token classifier, which is changed.
        sample: Rows of pieces to trace on, of unequal length so that no axis is taken for fixed.
        graph: The .onnx file to write.
    """
    pieces, mask = pad_pieces(sample)
    inputs: dict[str, Any] = {
        "input_ids": torch.from_numpy(pieces),
        "attention_mask": torch.from_numpy(mask),
    }
    # The fusions recognise eager attention, and leave the default (sdpa) in dozens of nodes.
    model.set_attn_implementation("eager")
    config = OnnxConfig(dynamic=True, ort_fusions="cpu")
    program = OnnxExporter().export(model, inputs, config=config).program
    for value in (*program.graph.inputs, *program.graph.outputs):
        # optimum binds outputs by these names.
        value.shape = onnx_ir.Shape(["batch_size", "sequence_length", *value.shape[2:]])
    _drop_debug_notes(program)
    external = f"{graph.name}.data" if needs_external_data(model) else None
    onnx_ir.save(program, graph, external_data=external)


def _drop_debug_notes(program: onnx_ir.Model) -> None:
    """Drop node metadata, whose stack traces hold the paths of the machine that exported."""
    program.graph.metadata_props.clear()
    for node in program.graph.all_nodes():
        node.metadata_props.clear()
        node.doc_string = None
