"""optimum's exporter, followed by ONNX Runtime's transformer optimiser."""

import tempfile
from pathlib import Path

import onnx
from onnxruntime.transformers.optimizer import optimize_model
from optimum.exporters.onnx import onnx_export_from_model

from surespan.backends.pytorch import Model
from surespan.export.exporters import needs_external_data


def write_graph(model: Model, sample: list[list[int]], graph: Path) -> None:
    """Export a model in fp32.

    Args:
        model: A token classifier, which is changed.
        sample: Rows of pieces. Only their shape counts, as optimum makes up the values.
        graph: The .onnx file to write.
    """
    model.set_attn_implementation("eager")
    with tempfile.TemporaryDirectory() as scratch:
        onnx_export_from_model(
            model,
            scratch,
            task="token-classification",
            do_validation=False,  # Our gate follows.
            batch_size=len(sample),
            sequence_length=max(map(len, sample)),
        )
        fused = optimize_model(
            str(Path(scratch, "model.onnx")),
            model_type="bert",
            num_heads=model.config.num_attention_heads,
            hidden_size=model.config.hidden_size,
            # Any higher level ties the graph to the hardware of this machine.
            opt_level=0,
        )
    fused.topological_sort()
    onnx.save(
        fused.model,
        graph,
        save_as_external_data=needs_external_data(model),
        location=f"{graph.name}.data",
    )
