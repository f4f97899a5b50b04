"""Rewriting a traced function into the forms that become fast C."""

import logging
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun
from jaxtyping import Array, ArrayLike

from ccjax.base.indexing import get
from ccjax.hardware.bundle import OPSET


class Write(NamedTuple):
    """Values that lie end to end in a flattened array, from `start` on."""

    start: ArrayLike
    values: Array


def _rows(shape: tuple[int, ...], update: Array, corner: list[Array]) -> list[Write]:
    """A block of an array, row by row. As in JAX, it is moved until it lies inside."""
    strides = np.cumprod([1, *shape[:0:-1]])[::-1].tolist()
    sizes = zip(corner, shape, update.shape, strides, strict=True)
    first = sum(at.clip(0, whole - part) * stride for at, whole, part, stride in sizes)
    return [
        Write(first + int(np.dot(row, strides[:-1])), update[row])
        for row in np.ndindex(update.shape[:-1])
    ]


def writes_of(function: Callable[..., Any], *arrays: Array) -> tuple[list[list[Write]], Any]:
    """What turns each array into its new form, where `function` returns those and something else.

    An array that only has blocks updated needs only those written. Any other is written whole.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arrays)
    program = closed.jaxpr
    updates = {e.outvars[0]: e for e in program.eqns if e.primitive.name == "dynamic_update_slice"}
    blocks = []
    for old, new in zip(program.invars, program.outvars, strict=False):
        found, source = [], new
        while source in updates:
            source, *block = updates[source].invars
            found.insert(0, block)
        blocks.append(found if source is old else [[new]])
    wanted, structure = jax.tree.flatten((blocks, program.outvars[len(arrays) :]))
    sliced = ClosedJaxpr(program.replace(outvars=wanted), closed.consts)
    blocks, others = jax.tree.unflatten(structure, jaxpr_as_fun(sliced)(*arrays))
    writes = [
        [
            write
            for values, *corner in some
            for write in (_rows(array.shape, values, corner) if corner else [Write(0, values)])
        ]
        for array, some in zip(arrays, blocks, strict=True)
    ]
    return writes, jax.tree.unflatten(jax.tree.structure(shapes[1]), others)


def _dot_general(left: Array, right: Array, dimension_numbers: Any, **_: Any) -> list[Array]:
    """As a product of matrices, which is the only kind that the generator knows."""
    sides, free = [], []
    for x, summed, batch in zip((left, right), *dimension_numbers, strict=True):
        own = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        lead, depth = [x.shape[axis] for axis in batch], prod(x.shape[axis] for axis in summed)
        sides.append(x.transpose(*batch, *own, *summed).reshape(*lead, -1, depth))
        free += [x.shape[axis] for axis in own]
    return [(sides[0] @ sides[1].swapaxes(-1, -2)).reshape(*lead, *free)]


def _dynamic_slice(x: Array, *corner: Array, slice_sizes: tuple[int, ...]) -> list[Array]:
    """By lists of indices, so that the size of the result is plain from the graph."""
    for axis, (at, size) in enumerate(zip(corner, slice_sizes, strict=True)):
        if size < x.shape[axis]:
            index = jnp.clip(at, 0, x.shape[axis] - size) + np.arange(size, dtype="i4")
            x = get(x, index, axis)
    return [x]


def _cond(index: Array, *operands: Array, branches: Any, **_: Any) -> list[Array]:
    """The generator has no branches, so all are taken."""
    results = zip(*(_lowered(branch, *operands) for branch in branches), strict=True)
    return [jax.lax.select_n(index, *each) for each in results]


def _call(*operands: Array, jaxpr: Any = None, call_jaxpr: Any = None, **_: Any) -> list[Array]:
    return _lowered(jaxpr or call_jaxpr, *operands)


_RULES: dict[str, Callable[..., list[Array]]] = {
    "dot_general": _dot_general,
    "dynamic_slice": _dynamic_slice,
    "cond": _cond,
    "jit": _call,
    "custom_jvp_call": _call,
}


def _lowered(closed: ClosedJaxpr, *inputs: Any) -> list[Array]:
    program = closed.jaxpr
    values = dict(zip(program.constvars + program.invars, [*closed.consts, *inputs], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, Literal) else values[atom]

    for equation in program.eqns:
        operands, primitive = map(read, equation.invars), equation.primitive
        if rule := _RULES.get(primitive.name):
            results = rule(*map(jnp.asarray, operands), **equation.params)
        else:
            results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
            results = results if primitive.multiple_results else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return [*map(read, program.outvars)]


def _read_in_place(graph: Any) -> None:
    """Declare an input in the one shape that it is used in. In C, reshaping it would copy it."""
    typed = {value.name: value for value in graph.value_info}
    for value in graph.input:
        readers = [node for node in graph.node if value.name in node.input]
        if [node.op_type for node in readers] == ["Reshape"] and readers[0].output[0] in typed:
            value.CopyFrom(typed[readers[0].output[0]])
            graph.node.remove(readers[0])


def to_onnx(function: Callable[..., list[Array]], shapes: list[jax.ShapeDtypeStruct]) -> bytes:
    """A graph with constants folded. It keeps any input that it does not use."""
    import jax2onnx
    import onnxslim

    logging.getLogger("jax2onnx").setLevel(logging.ERROR)
    # jax2onnx swaps jax.numpy for stricter stand-ins while it traces, so it is given the traced
    # program instead of the Python that made it.
    traced = jax.make_jaxpr(partial(_lowered, jax.make_jaxpr(function)(*shapes)))(*shapes)
    names = [f"input_{number}" for number in range(len(shapes))]
    model: Any = jax2onnx.to_onnx(jaxpr_as_fun(traced), shapes, opset=OPSET, input_names=names)
    inputs, model = deepcopy(list(model.graph.input)), onnxslim.slim(model)
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    _read_in_place(model.graph)
    return bytes(model.SerializeToString())
