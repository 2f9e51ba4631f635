"""The few edits that the precisions and WebGPU make to a graph. This needs onnx-ir."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

CONTRIB = "com.microsoft"
# Where the Attention operator takes these inputs.
PROJECTION_BIAS = 2
MASK_INDEX = 3
ATTENTION_BIAS = 5


class Editor:
    """Edits a model. What it adds gets names with a `prefix` that the graph must not have yet."""

    def __init__(self, model: ir.Model, prefix: str = "surespan") -> None:
        self.model = model
        self._prefix = prefix
        self._numbers = count()
        stored = [value.const_value for value in model.graph.initializers.values()]
        self._had_external_data = any(isinstance(tensor, ir.ExternalTensor) for tensor in stored)
        model.opset_imports.setdefault(CONTRIB, 1)

    def _new_name(self) -> str:
        return f"{self._prefix}_{next(self._numbers)}"

    def nodes(self, *operators: str, domain: str = "") -> list[ir.Node]:
        """List the nodes that have one of these operators now."""
        graph = self.model.graph
        return [node for node in graph if node.op_type in operators and node.domain == domain]

    def input(self, name: str) -> ir.Value:
        """Return the graph's input of this name."""
        [found] = [value for value in self.model.graph.inputs if value.name == name]
        return found

    def encoder_products(self) -> Iterator[tuple[ir.Node, NDArray[Any]]]:
        """Yield each MatMul by a stored matrix `[in, out]` with that matrix, but not the head's."""
        for node in self.nodes("MatMul"):
            weights = constant_of(node.inputs[1])
            if weights is not None and weights.ndim == 2 and not _gives_logits(node.outputs[0]):
                yield node, weights

    def add(
        self, operator: str, *inputs: ir.Value | None, domain: str = "", **attributes: Any
    ) -> ir.Value:
        """Add a node and return its one output. `finish` puts the node in its place."""
        output = ir.Value(name=self._new_name())
        node = ir.node(operator, inputs, attributes, domain=domain, outputs=[output])
        node.name = self._new_name()
        self.model.graph.append(node)
        return output

    def constant(self, array: NDArray[Any] | np.generic) -> ir.Value:
        """Store an array in the graph, and return its value."""
        name = self._new_name()
        value = ir.Value(name=name, const_value=ir.tensor(np.asarray(array), name=name))
        self.model.graph.register_initializer(value)
        return value

    def reduce(self, operator: str, value: ir.Value) -> ir.Value:
        """Reduce over the last axis, which is kept. Opset 18 made the axes an input."""
        if self.model.opset_imports[""] < 18:
            return self.add(operator, value, axes=[-1])
        return self.add(operator, value, self.constant(np.array([-1])))

    def finish(self) -> None:
        """Put the nodes in order, and drop those that nothing reads."""
        self.model.graph.sort()
        RemoveUnusedNodesPass()(self.model)

    def save(self, graph: Path) -> None:
        """Write the model. Its weights lie beside it if they did where it was loaded from."""
        external_data = f"{graph.name}.data" if self._had_external_data else None
        ir.save(self.model, graph, external_data=external_data)


def input_of(node: ir.Node, index: int) -> ir.Value | None:
    """Return one of a node's inputs, or None if it was left out."""
    if index >= len(node.inputs):
        return None
    return node.inputs[index]


def _gives_logits(value: ir.Value) -> bool:
    """Tell whether a value is the graph's output, or lacks only its bias."""
    for consumer in value.consumers():
        if consumer.op_type == "Add" and consumer.outputs[0].is_graph_output():
            return True
    return value.is_graph_output()


def constant_of(value: ir.Value | None) -> NDArray[Any] | None:
    """Return the array behind a value that is stored, or joined or transposed from stored ones."""
    if value is None:
        return None
    tensor = ir.convenience.get_const_tensor(value)
    if tensor is not None:
        return tensor.numpy()
    node = value.producer()
    if node is None or node.op_type not in ("Concat", "Identity", "Transpose"):
        return None
    parts = []
    for source in node.inputs:
        part = constant_of(source)
        if part is None:
            return None
        parts.append(part)
    if node.op_type == "Concat":
        return np.concatenate(parts, axis=node.attributes.get_int("axis", 0))
    if node.op_type == "Transpose":
        return parts[0].transpose(node.attributes.get_ints("perm"))
    return parts[0]
