"""Make an ONNX graph safe to turn into C, whoever wrote it and whatever it is given.

The generator copies names into its source, believes declared shapes, and checks no index. So the
graph is built anew from its operators and numbers alone, and each operand that C could misuse is
first brought into range.
"""

import re
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, TensorProto
from onnx.helper import (
    get_attribute_value,
    make_graph,
    make_model,
    make_node,
    make_opsetid,
    make_tensor_value_info,
    tensor_dtype_to_np_dtype,
)
from onnx.numpy_helper import from_array, to_array

from ccjax.base.errors import InputError
from ccjax.native.protocol import OPSET

INDEXED = "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"
OPERATORS = {
    *INDEXED, "Abs", "Acos", "Acosh", "Add", "And", "ArgMax", "ArgMin", "Asin", "Asinh", "Atan",
    "Atanh", "BitCast", "BitShift", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Cast",
    "Ceil", "Clip", "Concat", "Cos", "Cosh", "CumSum", "Div", "Equal", "Erf", "Exp", "Expand",
    "Floor", "Gemm", "Greater", "GreaterOrEqual", "Identity", "IsInf", "IsNaN", "Less",
    "LessOrEqual", "Log", "MatMul", "Max", "Min", "Mod", "Mul", "Neg", "Not", "Or", "Pad", "Pow",
    "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax",
    "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Relu", "Reshape",
    "Round", "Sigmoid", "Sign", "Sin", "Sinh", "Slice", "Softmax", "Softplus", "Split", "Sqrt",
    "Squeeze", "Sub", "Tan", "Tanh", "Tile", "TopK", "Transpose", "Unsqueeze", "Where", "Xor",
}  # fmt: skip
SHAPED = (
    "CumSum", "Expand", "Pad", "Reduce", "Reshape", "Slice", "Split", "Squeeze", "Tile", "TopK",
    "Unsqueeze",
)  # fmt: skip
"""How the operators begin whose further operands give sizes or axes."""
WORDS = {b"add", b"mul", b"min", b"max", b"none", b"constant", b"edge", b"up", b"LEFT", b"RIGHT"}
"""The only text that an attribute may hold."""
NUMBERS = AttributeProto.INT, AttributeProto.INTS, AttributeProto.FLOAT
MOST_NODES = 20_000  # about twenty times the largest part of `adaptive`

Types = dict[str, tuple[np.dtype, tuple[int, ...]]]


class CannotBecomeC(InputError):
    """The generator does not know something in a graph, or its C would not be safe."""


def _is_plain(attribute: Any) -> bool:
    """ONNX's checker passes over some names, and the generator writes each into a comment."""
    word = attribute.type == AttributeProto.STRING and attribute.s in WORDS
    named = re.fullmatch("[a-z][A-Za-z_]*", attribute.name)
    return bool(named) and (word or attribute.type in NUMBERS)


def _attributes(node: Any) -> dict[str, Any]:
    if node.op_type not in OPERATORS or node.domain:
        raise CannotBecomeC(f"the step uses the operator {node.op_type!r}, which cannot become C")
    if not all(map(_is_plain, node.attribute)):
        raise CannotBecomeC(f"the step uses a form of {node.op_type} that cannot become C")
    return {x.name: get_attribute_value(x) for x in node.attribute}


def _checked(nodes: list[Any], inputs: Any, outputs: Any, constants: list[Any]) -> Any:
    """A model whose shapes all follow from those of its inputs."""
    graph = make_graph(nodes, "step", inputs, outputs, constants)
    model = make_model(graph, opset_imports=[make_opsetid("", OPSET)], ir_version=13)
    onnx.checker.check_model(model)
    return onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)


def _nameless(graph: Any, prefix: str) -> Any:
    names = {"": ""}

    def new(name: str) -> str:
        return names.setdefault(name, f"{prefix}_{len(names)}")

    def declared(value: Any) -> Any:
        tensor = value.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        return make_tensor_value_info(new(value.name), tensor.elem_type, shape)

    if len(graph.node) > MOST_NODES:
        raise CannotBecomeC(
            f"the step has {len(graph.node):,} operators; the limit is {MOST_NODES:,}"
        )
    given = [x.name for x in (*graph.input, *graph.output, *graph.initializer)]
    if len({*given}) < len(given):
        raise CannotBecomeC("the step gives one name to two of its arrays")
    for x in graph.initializer:
        if x.data_location == TensorProto.EXTERNAL or x.data_type == TensorProto.STRING:
            raise CannotBecomeC("the step holds text, or names another file")
    nodes = [
        make_node(x.op_type, map(new, x.input), map(new, x.output), **_attributes(x))  # type: ignore[arg-type]
        for x in graph.node
    ]
    constants = [from_array(to_array(x), new(x.name)) for x in graph.initializer]
    return _checked(nodes, [*map(declared, graph.input)], [*map(declared, graph.output)], constants)


def types_of(graph: Any) -> Types:
    """The type and the shape of every value."""
    types = {
        x.name: (tensor_dtype_to_np_dtype(x.data_type), tuple(x.dims)) for x in graph.initializer
    }
    for value in (*graph.input, *graph.value_info, *graph.output):
        tensor = value.type.tensor_type
        if tensor.HasField("shape") and all(x.HasField("dim_value") for x in tensor.shape.dim):
            shape = tuple(dim.dim_value for dim in tensor.shape.dim)
            types[value.name] = tensor_dtype_to_np_dtype(tensor.elem_type), shape
    if any(name not in types for node in graph.node for name in node.output):
        raise CannotBecomeC("the step has an array whose size depends on its readings")
    return types


class _Guarded:
    """A graph's nodes, each after those that bring its operands into range."""

    def __init__(self, graph: Any, types: Types) -> None:
        self.types, self.nodes, self.constants = types, list[Any](), list(graph.initializer)
        self.known = {x.name: x for x in graph.initializer}
        for node in graph.node:
            self._guard(node, _attributes(node))
            self.nodes.append(node)

    def _add(self, operator: str, like: str, *operands: Any) -> str:
        """A new node. Numbers among its operands take the type of the value `like`."""
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                name = f"{like}_{len(self.constants)}"
                self.constants.append(from_array(np.array(operand, self.types[like][0]), name))
            names.append(operand if isinstance(operand, str) else name)
        self.nodes.append(make_node(operator, names, [f"g{len(self.nodes)}"]))
        return str(self.nodes[-1].output[0])

    def _between(self, name: str, low: Any, high: Any) -> str:
        if name in self.known and ((x := to_array(self.known[name])) == x.clip(low, high)).all():
            return name
        return self._add("Min", name, self._add("Max", name, name, low), high)

    def _indices(self, node: Any, attributes: dict[str, Any]) -> str:
        (_, shape), (_, of_indices) = (self.types[name] for name in node.input[:2])
        if node.op_type.endswith("ND"):
            sizes = np.array(shape[attributes.get("batch_dims", 0) :][: of_indices[-1]])
        else:
            sizes = np.array(shape[attributes.get("axis", 0)])
        axis = attributes.get("axis", 0) % len(shape)
        wider = node.op_type.endswith("Elements") and np.delete(np.greater(of_indices, shape), axis)
        if 0 in shape or np.any(wider):
            raise CannotBecomeC(f"the step has a {node.op_type} that reaches past its array")
        return self._between(node.input[1], -sizes, sizes - 1)

    def _guard(self, node: Any, attributes: dict[str, Any]) -> None:
        first, operator = node.input[0], node.op_type
        kind, result = self.types[first][0], self.types[node.output[0]][0]
        if operator.startswith(SHAPED) and not {*node.input[1:]} <= {"", *self.known}:
            raise CannotBecomeC("the step has an array whose size depends on its readings")
        if operator in INDEXED:
            node.input[1] = self._indices(node, attributes)
        elif operator == "BitShift":
            node.input[1] = self._between(node.input[1], 0, 8 * kind.itemsize - 1)
        elif operator == "Cast" and kind.kind == "f" and result.kind in "iu":
            number = self._add("Where", first, self._add("Equal", first, first, first), first, 0)
            most = np.nextafter(kind.type(np.iinfo(result).max + 1), kind.type(0))
            self.types[number] = self.types[first]
            node.input[0] = self._between(number, np.iinfo(result).min, most)
        elif operator == "Cast" and result.kind == "b" and kind.kind != "b":
            node.op_type, node.input[0] = "Not", self._add("Equal", first, first, 0)
            del node.attribute[:]
        elif operator in ("Div", "Mod") and kind.kind in "iu":
            by = node.input[1]
            if by not in self.known or (to_array(self.known[by]) <= 0).any():
                node.input[0] = self._add("Max", first, first, np.iinfo(kind).min + 1)
                node.input[1] = self._add("Where", by, self._add("Equal", by, by, 0), 1, by)


def guarded(graph: Any, prefix: str) -> Any:
    """A model of the graph, with its operands in range. Names begin with `prefix`."""
    graph = _nameless(graph, prefix).graph
    safe = _Guarded(graph, types_of(graph))
    return _checked(safe.nodes, graph.input, graph.output, safe.constants)
