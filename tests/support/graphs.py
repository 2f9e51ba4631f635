"""Checks on graphs that tests of both exporters share."""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from surespan.artifacts.folder import read_manifest
from surespan.artifacts.locate import locate
from surespan.backends import pytorch
from surespan.backends.backend import Backend
from surespan.backends.onnx.choice import open_graph
from surespan.confidence.efforts import Routing
from surespan.export.precisions import write_fp16, write_int8
from surespan.export.precisions.int8 import Fitting
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.export.precisions.sensitivity import input_moments, measure_layers
from surespan.export.stages import mark_exits, write_stages
from surespan.text.encoder import Window


def operators(graph):
    return Counter(node.op_type for node in onnx.load(graph).graph.node)


def assert_lower_precisions_follow(bundle):
    """On logits, since a random model's entities turn on margins too small for the gate."""
    references = read_manifest(bundle).references
    expected = np.concatenate([reference.logits for reference in references])
    fp32 = bundle / "model.onnx"
    rows = [Window(r.pieces, range(1), [1]) for r in references]
    moments = input_moments(fp32, [row.pieces for row in rows])
    mixed = Fitting(moments, measure_layers(fp32, rows, moments).worst()[:1])
    cases = [("fp16", "FLOAT16", 0.003, None)]
    cases += [("int8", "INT8", 0.08, fitting) for fitting in (Fitting(moments), mixed)]
    for precision, kind, most, fitting in cases:
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "model.onnx")
            if fitting:
                write_int8(fp32, graph, fitting)
            else:
                write_fp16(fp32, graph)
            weights = onnx.load(graph).graph.initializer
            if precision == "fp16":
                write_rounding_graph(graph, graph := Path(scratch, "rounding.onnx"))
            backend = Backend(open_graph({precision: graph}, device="cpu", window=128))
        rounded = [w for w in weights if w.data_type == getattr(onnx.TensorProto, kind)]
        # Two layers, each with at least attention's output and the two feed-forward matrices.
        assert sum(len(weight.dims) == 2 for weight in rounded) >= (5 if fitting is mixed else 6)
        found = np.concatenate(backend.run_batch([row.pieces for row in rows]).logits)
        assert 0 < np.abs(found - expected).mean() < most * expected.std()


def assert_cuts_into_stages(checkpoint, bundle, *, embeds_again=False):
    """Give a graph of two layers an exit after the first, and hold both stages to PyTorch."""
    model = pytorch.load_model(locate(checkpoint))
    exits = pytorch.Exits(model, [1])
    rows = [reference.pieces for reference in read_manifest(bundle).references]
    expected = Backend.of(pytorch.stages_of(model, exits), Routing()).trace(rows)
    with tempfile.TemporaryDirectory() as scratch:
        fp32, int8 = Path(scratch, "fp32.onnx"), Path(scratch, "int8.onnx")
        shutil.copyfile(bundle / "model.onnx", fp32)
        mark_exits(fp32, model, [1], rows[1])
        write_int8(fp32, int8, Fitting(input_moments(fp32, rows)))
        for whole, most in ((fp32, 1e-4), (int8, 0.08)):
            files = [Path(scratch, f"{whole.stem}-{number}.onnx") for number in (1, 2)]
            write_stages(whole, files, exits)
            table = list(model.get_input_embeddings().weight.shape)
            stored = [list(weight.dims) for weight in onnx.load(files[1]).graph.initializer]
            assert (table in stored) == embeds_again
            stages = [open_graph({whole.stem: file}, device="cpu", window=128) for file in files]
            found = Backend.of(stages, Routing()).trace(rows)
            for stage in (0, 1):
                logits = [np.concatenate([r.logits[stage] for r in s]) for s in (expected, found)]
                assert np.abs(logits[0] - logits[1]).mean() < most * logits[0].std()
