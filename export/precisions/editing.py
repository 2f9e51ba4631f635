"""The few edits that the precisions make to a graph."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnx_ir.passes.common import RemoveUnusedNodesPass

CONTRIB = "com.microsoft"


class Editor:
    """Edits a model. What it adds gets names with a `prefix` that the graph must not have yet."""

    def __init__(self, model: ir.Model, prefix: str = "surespan") -> None:
        self.model = model
        self._names = (f"{prefix}_{number}" for number in count())
        model.opset_imports.setdefault(CONTRIB, 1)

    def nodes(self, *operators: str, domain: str = "") -> list[ir.Node]:
        return [n for n in self.model.graph if n.op_type in operators and n.domain == domain]

    def encoder_products(self) -> Iterator[tuple[ir.Node, NDArray[Any]]]:
        """Each MatMul by a stored matrix `[in, out]`, and that matrix, apart from the head's."""
        for node in self.nodes("MatMul"):
            weights = constant_of(node.inputs[1])
            if weights is not None and weights.ndim == 2 and not _gives_logits(node.outputs[0]):
                yield node, weights

    def add(
        self, operator: str, *inputs: ir.Value | None, domain: str = "", **attributes: Any
    ) -> ir.Value:
        """A new node with one output. `finish` puts it in its place."""
        output = ir.Value(name=next(self._names))
        node = ir.node(operator, inputs, attributes, domain=domain, outputs=[output])
        node.name = next(self._names)
        self.model.graph.append(node)
        return output

    def constant(self, array: NDArray[Any] | np.generic) -> ir.Value:
        name = next(self._names)
        value = ir.Value(name=name, const_value=ir.tensor(np.asarray(array), name=name))
        self.model.graph.register_initializer(value)
        return value

    def reduce(self, operator: str, value: ir.Value) -> ir.Value:
        """Reduce over the last axis, which is kept. Opset 18 made the axes an input."""
        if self.model.opset_imports[""] < 18:
            return self.add(operator, value, axes=[-1])
        return self.add(operator, value, self.constant(np.array([-1])))

    def finish(self) -> None:
        self.model.graph.sort()
        RemoveUnusedNodesPass()(self.model)


def _gives_logits(value: ir.Value) -> bool:
    return value.is_graph_output() or any(
        user.op_type == "Add" and user.outputs[0].is_graph_output() for user in value.consumers()
    )


def constant_of(value: ir.Value | None) -> NDArray[Any] | None:
    """The array behind a value that is stored, or is only joined or turned from stored ones."""
    if value is None:
        return None
    tensor = ir.convenience.get_const_tensor(value)
    if tensor is not None:
        return tensor.numpy()
    node = value.producer()
    if node is None or node.op_type not in ("Concat", "Identity", "Transpose"):
        return None
    parts = [part for part in map(constant_of, node.inputs) if part is not None]
    if len(parts) < len(node.inputs):
        return None
    if node.op_type == "Concat":
        return np.concatenate(parts, axis=node.attributes.get_int("axis", 0))
    if node.op_type == "Transpose":
        return parts[0].transpose(node.attributes.get_ints("perm"))
    return parts[0]
