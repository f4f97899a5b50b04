"""Fewer nodes in an ONNX graph. On arrays this small, their number sets the time of a step.

JAX spells out every change of rank and every broadcast, where ONNX's elementwise operators imply
them. Here such a node is put off until an operator needs the exact shape, which most never do.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import onnx
import onnxslim
from onnx.helper import make_node
from onnx.numpy_helper import from_array

Shape = tuple[int, ...]
RESHAPES = {"Reshape", "Squeeze", "Unsqueeze", "Identity"}  # operators that change no value
# Operators that broadcast their inputs by themselves.
ELEMENTWISE = {
    "Abs", "Add", "And", "Asinh", "Cast", "Div", "Equal", "Exp", "Floor", "Greater",
    "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Mul", "Neg", "Not", "Or", "Pow", "Relu",
    "Sigmoid", "Sub", "Tanh", "Where",
}  # fmt: skip


def _shapes(graph: Any) -> dict[str, Shape]:
    """The shapes that are fully known."""
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(dim.dim_value for dim in tensor.shape.dim):
            shapes[value.name] = tuple(dim.dim_value for dim in tensor.shape.dim)
    return shapes


def _core(shape: Shape) -> Shape:
    """A shape less its leading ones."""
    return _core(shape[1:]) if shape[:1] == (1,) else shape


def _inner_inputs(node: Any) -> list[str]:
    inner = [n for attribute in node.attribute for n in attribute.g.node]
    return [name for n in inner for name in (*n.input, *_inner_inputs(n))]


def _defer_shapes(graph: Any) -> None:
    shapes, nodes = _shapes(graph), []
    standing_in: dict[str, str] = {}  # a value that is not computed → one that broadcasts to it
    made: set[str] = set()

    def shaped(kind: str, source: str, name: str, shape: Shape) -> str:
        graph.initializer.append(from_array(np.array(shape, np.int64), f"{name}/shape"))
        nodes.append(make_node(kind, [source, f"{name}/shape"], [name]))
        return name

    def exact(name: str, by_name: bool = False) -> str:
        source = standing_in.get(name)
        if source and shapes[source] == shapes[name] and not by_name:
            return source
        if source and name not in made:
            made.add(name)
            if np.prod(shapes[source]) < np.prod(shapes[name]):
                source = shaped("Expand", source, f"{name}/full", shapes[name])
            shaped("Reshape", source, name, shapes[name])
        return name

    for node in graph.node:
        out, sources = node.output[0], [standing_in.get(name, name) for name in node.input]
        known = all(name in shapes for name in (out, *sources))
        only_rank = (
            known
            and node.op_type in RESHAPES
            and _core(shapes[node.input[0]]) == _core(shapes[out])
        )
        if only_rank or (known and node.op_type == "Expand"):
            standing_in[out] = sources[0]
            continue
        if known and node.op_type in ELEMENTWISE:
            node.input[:] = sources
            node.output[0] = standing_in[out] = f"{out}/small"
            shapes[node.output[0]] = np.broadcast_shapes(*(shapes[name] for name in sources))
        else:
            node.input[:] = [exact(name) for name in node.input]
            for name in _inner_inputs(node):
                exact(name, by_name=True)
        nodes.append(node)
    for value in graph.output:
        exact(value.name, by_name=True)
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)


def slimmed(model: Any) -> Any:
    """A model that computes the same with fewer nodes. It keeps any input that it does not use."""
    inputs = deepcopy(list(model.graph.input))
    model = onnx.shape_inference.infer_shapes(onnxslim.slim(model))
    _defer_shapes(model.graph)
    model = onnxslim.slim(model)
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    return model
