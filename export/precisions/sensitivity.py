"""Measuring a graph's layers on data: the moments of their inputs, and how much int8 hurts each."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnxruntime import InferenceSession

from surespan.backends.base import Rows, pad_pieces, plan_batches
from surespan.backends.onnx.cpus import inference_threads
from surespan.backends.onnx.editing import Editor
from surespan.backends.onnx.session import (
    CPU_PROVIDER,
    Inputs,
    graph_inputs,
    input_names,
    open_session,
)
from surespan.export.precisions.int8 import Moments, integer_products, open_layers
from surespan.text.encoder import Window

# Of the arithmetic. Past it, int8 gains too little on a processor without VNNI.
_MOST_KEPT = 1 / 4
# Of the squared error, which takes the error itself to about a third.
_ENOUGH_REMOVED = 0.9
_PIECES_IN_A_BATCH = 256
_SWITCHES = "quantised"


@dataclass(frozen=True)
class LayerErrors:
    """Each layer's share of the arithmetic, and of the squared error that int8 gives the logits."""

    costs: NDArray[np.float64]
    errors: NDArray[np.float64]

    def worst(self) -> list[int]:
        """Return the numbers of the layers to keep: those with the most error for their cost."""
        kept: list[int] = []
        for number in np.argsort(-self.errors / self.costs, kind="stable").tolist():
            if self.errors[kept].sum() >= _ENOUGH_REMOVED:
                break
            if self.costs[[*kept, number]].sum() <= _MOST_KEPT + 1e-9:
                kept.append(number)
        return sorted(kept)


def input_moments(fp32: Path, rows: Rows) -> list[Moments]:
    """Measure each layer's input in a graph, over the pieces of `rows`."""
    editor = Editor(ir.load(fp32))
    inputs = [editor.add("Identity", layer[0][0].inputs[0]) for layer in open_layers(editor)]
    for value in inputs:
        value.dtype = ir.DataType.FLOAT
    editor.model.graph.outputs.extend(inputs)
    # A row at a time has no padding, whatever shape an architecture gives these values.
    with session_for(editor) as session:
        names = [value.name for value in inputs]
        found = [session.run(names, _feed(session, [row])) for row in rows]
    moments = []
    for layer_inputs in zip(*found, strict=True):
        by_piece = [values.reshape(-1, values.shape[-1]) for values in layer_inputs]
        pieces = np.concatenate(by_piece)
        moments.append(Moments(pieces.mean(axis=0), pieces.std(axis=0)))
    return moments


def measure_layers(fp32: Path, rows: Sequence[Window], inputs: Sequence[Moments]) -> LayerErrors:
    """Quantise one layer at a time, and see how far the logits of the words move.

    Args:
        fp32: The graph that an exporter wrote.
        rows: What it is run on.
        inputs: What `input_moments` gives for these rows.
    """
    editor = Editor(ir.load(fp32))
    costs = _add_switches(editor, inputs)
    batches = []
    for indices in plan_batches([len(row.pieces) for row in rows], _PIECES_IN_A_BATCH):
        batches.append([rows[index] for index in indices])
    with session_for(editor) as session:

        def logits(quantised: NDArray[np.bool_]) -> NDArray[np.float64]:
            found = []
            for batch in batches:
                feed = _feed(session, [row.pieces for row in batch])
                [padded] = session.run(["logits"], {**feed, _SWITCHES: quantised})
                for row_logits, row in zip(padded, batch, strict=True):
                    found.append(row_logits[row.positions])
            return np.concatenate(found, dtype=np.float64)

        exact = logits(np.zeros(len(costs), dtype=bool))
        alone = np.eye(len(costs), dtype=bool)
        errors = np.array([np.square(logits(one) - exact).sum() for one in alone])
    return LayerErrors(costs / costs.sum(), errors / (errors.sum() or 1))


def _add_switches(editor: Editor, inputs: Sequence[Moments]) -> NDArray[np.float64]:
    """Give the graph an input that says which layers are int8. Return each one's size."""
    layers = open_layers(editor)
    switches = ir.val(_SWITCHES, ir.DataType.BOOL, [len(layers)])
    editor.model.graph.inputs.append(switches)
    sizes = np.zeros(len(layers))
    for number, (layer, moments) in enumerate(zip(layers, inputs, strict=True)):
        is_on = editor.add("Gather", switches, editor.constant(np.int64(number)))
        products = integer_products(editor, layer, moments)
        for (node, weights), product in zip(layer, products, strict=True):
            sizes[number] += weights.size
            exact = editor.add("MatMul", *node.inputs)
            node.outputs[0].replace_all_uses_with(editor.add("Where", is_on, product, exact))
    return sizes


def _feed(session: InferenceSession, rows: Rows) -> Inputs:
    return graph_inputs(input_names(session), *pad_pieces(rows))


@contextmanager
def session_for(editor: Editor) -> Iterator[InferenceSession]:
    """Open an edited graph on the CPU, for a block."""
    editor.finish()
    with tempfile.TemporaryDirectory() as scratch:
        graph = Path(scratch, "model.onnx")
        ir.save(editor.model, graph, external_data=f"{graph.name}.data")
        yield open_session(graph, [CPU_PROVIDER], threads=inference_threads())
