"""Rewriting a traced function into the forms that the generator knows, and that become fast C."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal
from jaxtyping import Array

from ccjax.base.indexing import get

LANES = 8  # floats in a vector register; a sum of a multiple of this has no slow remainder
SHALLOW = 16  # a compiler unrolls a sum of this many products, and vectorises across the sums


def _dot_general(left: Array, right: Array, dimension_numbers: Any, **_: Any) -> list[Array]:
    """As a product of matrices that sums along the rows of both."""
    sides, free, kind = [], [], jnp.result_type(left, right)
    for x, summed, batch in zip((left, right), *dimension_numbers, strict=True):
        own = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        lead, depth = [x.shape[axis] for axis in batch], prod(x.shape[axis] for axis in summed)
        side = x.astype(kind).transpose(*batch, *own, *summed).reshape(*lead, -1, depth)
        if depth > SHALLOW and depth % LANES:
            side = jnp.concatenate([side, np.zeros((*side.shape[:-1], -depth % LANES), kind)], -1)
        sides.append(side)
        free += [x.shape[axis] for axis in own]
    return [(sides[0] @ sides[1].swapaxes(-1, -2)).reshape(*lead, *free)]


def _dynamic_slice(x: Array, *corner: Array, slice_sizes: tuple[int, ...]) -> list[Array]:
    """By lists of indices, so that the size of the result is plain from the graph."""
    for axis, (at, size) in enumerate(zip(corner, slice_sizes, strict=True)):
        if size < x.shape[axis]:
            index = jnp.clip(at, 0, x.shape[axis] - size) + np.arange(size, dtype="i4")
            x = get(x, index, axis)
    return [x]


def _reduce_sum(x: Array, axes: tuple[int, ...], **_: Any) -> list[Array]:
    """jax2onnx sums integers by a running total, which no compiler vectorises."""
    if x.dtype != np.int32:
        return [x.sum(axes)]
    ones = np.ones([x.shape[axis] for axis in axes], "i4")
    return _dot_general(x, jnp.asarray(ones), ((axes, tuple(range(len(axes)))), ((), ())))


def _reduce_or(x: Array, axes: tuple[int, ...], **_: Any) -> list[Array]:
    return [x.astype(np.int32).max(axes, initial=0) > 0]


def _reduce_and(x: Array, axes: tuple[int, ...], **_: Any) -> list[Array]:
    return [~_reduce_or(~x, axes)[0]]


def _reduce_max(x: Array, axes: tuple[int, ...], **_: Any) -> list[Array]:
    """Of a long row of floats, lane by lane, since a compiler may not reorder the comparisons."""
    if x.ndim == 1 and len(x) > 16 * LANES and len(x) % LANES == 0:
        x = x.reshape(-1, LANES).max(axis=0)
    return [x.max(axes)]


def _argmax(x: Array, axes: tuple[int], index_dtype: Any) -> list[Array]:
    """Of flags, the least index of a true one, which needs no loop with a branch."""
    if x.dtype != bool or x.ndim > 1:
        return [jax.lax.argmax(x, *axes, index_dtype)]
    return [jnp.where(x, np.arange(len(x), dtype=index_dtype), len(x)).min() % len(x)]


def _cond(index: Array, *operands: Array, branches: Any, **_: Any) -> list[Array]:
    """The generator has no branches, so all are taken."""
    results = zip(*(lowered(branch, *operands) for branch in branches), strict=True)
    return [jax.lax.select_n(index, *each) for each in results]


def _call(*operands: Array, jaxpr: Any = None, call_jaxpr: Any = None, **_: Any) -> list[Array]:
    return lowered(jaxpr or call_jaxpr, *operands)


_RULES: dict[str, Callable[..., list[Array]]] = {
    "dot_general": _dot_general,
    "dynamic_slice": _dynamic_slice,
    "reduce_sum": _reduce_sum,
    "reduce_or": _reduce_or,
    "reduce_and": _reduce_and,
    "reduce_max": _reduce_max,
    "argmax": _argmax,
    "cond": _cond,
    "jit": _call,
    "custom_jvp_call": _call,
}


def lowered(closed: ClosedJaxpr, *inputs: Any) -> list[Array]:
    """A traced function's outputs, by the rules above wherever one applies."""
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
