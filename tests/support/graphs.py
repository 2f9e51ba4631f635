"""Checks on graphs that tests of both exporters share."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from surespan.artifacts.folder import read_manifest
from surespan.backends.backend import Backend
from surespan.backends.onnx.choice import open_graph
from surespan.export.precisions import write_precision
from surespan.export.precisions.int8 import Fitting
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.export.precisions.sensitivity import input_means, measure_layers
from surespan.text.encoder import Window


def operators(graph):
    return Counter(node.op_type for node in onnx.load(graph).graph.node)


def assert_lower_precisions_follow(bundle):
    """On logits, since a random model's entities turn on margins too small for the gate."""
    references = read_manifest(bundle).references
    expected = np.concatenate([reference.logits for reference in references])
    fp32 = bundle / "model.onnx"
    rows = [Window(r.pieces, range(1), [1]) for r in references]
    means = input_means(fp32, rows)
    mixed = Fitting(means, measure_layers(fp32, rows, means).worst()[:1])
    cases = [("fp16", "FLOAT16", 0.003, None), *(("int8", "INT8", 0.08, f) for f in (None, mixed))]
    for precision, kind, most, fitting in cases:
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "model.onnx")
            write_precision(fp32, precision, graph, fitting)
            weights = onnx.load(graph).graph.initializer
            if precision == "fp16":
                write_rounding_graph(graph, graph := Path(scratch, "rounding.onnx"))
            backend = Backend(open_graph({precision: graph}, device="cpu", window=128))
        rounded = [w for w in weights if w.data_type == getattr(onnx.TensorProto, kind)]
        # Two layers, each with at least attention's output and the two feed-forward matrices.
        assert sum(len(weight.dims) == 2 for weight in rounded) >= (5 if fitting else 6)
        found = np.concatenate(backend.run_batch([row.pieces for row in rows]).logits)
        assert 0 < np.abs(found - expected).mean() < most * expected.std()
