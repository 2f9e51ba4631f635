"""Checks on graphs that tests of both exporters share."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from surespan.artifacts.folder import read_manifest
from surespan.backends.base import run_batch
from surespan.backends.onnx.choice import open_backend
from surespan.export.precisions import write_precision
from surespan.export.precisions.rounding import write_rounding_graph


def operators(graph):
    return Counter(node.op_type for node in onnx.load(graph).graph.node)


def assert_lower_precisions_follow(bundle):
    """On logits, since a random model's entities turn on margins too small for the gate."""
    references = read_manifest(bundle).references
    expected = np.concatenate([reference.logits for reference in references])
    for precision, kind, most in (("fp16", "FLOAT16", 0.003), ("int8", "INT8", 0.08)):
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "model.onnx")
            write_precision(bundle / "model.onnx", precision, graph)
            weights = onnx.load(graph).graph.initializer
            if precision == "fp16":
                write_rounding_graph(graph, graph := Path(scratch, "rounding.onnx"))
            backend = open_backend({precision: graph}, device="cpu", window=128)
        rounded = [w for w in weights if w.data_type == getattr(onnx.TensorProto, kind)]
        # Two layers, each with at least attention's output and the two feed-forward matrices.
        assert sum(len(weight.dims) == 2 for weight in rounded) >= 6
        found = np.concatenate(run_batch(backend, [reference.pieces for reference in references]))
        assert 0 < np.abs(found - expected).mean() < most * expected.std()
