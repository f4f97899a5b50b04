"""Rewriting a traced function for the generator of C, which knows no branch and no loop."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal
from jaxtyping import Array

from ccjax.base.indexing import get
from ccjax.deploy.fast_forms import FAST_FORMS

MOST_TURNS = 256  # of a loop that is written out; a longer one is left to ONNX Runtime


def _dynamic_slice(x: Array, *corner: Array, slice_sizes: tuple[int, ...]) -> list[Array]:
    """By lists of indices, so that the size of the result is plain from the graph."""
    for axis, (at, size) in enumerate(zip(corner, slice_sizes, strict=True)):
        if size < x.shape[axis]:
            index = jnp.clip(at, 0, x.shape[axis] - size) + np.arange(size, dtype="i4")
            x = get(x, index, axis)
    return [x]


def _scatter(
    scatter: Any, x: Array, index: Array, values: Array, dimension_numbers: Any, mode: Any, **_: Any
) -> list[Array]:
    """A value that would be dropped goes into a spare row, so that every size stays fixed."""
    axes, shape = dimension_numbers.scatter_dims_to_operand_dims, x.shape
    dropping = mode == jax.lax.GatherScatterMode.FILL_OR_DROP
    if dropping and {*axes} <= {*dimension_numbers.inserted_window_dims}:
        sizes = np.array([shape[axis] for axis in axes], index.dtype)
        index = jnp.where((index >= 0) & (index < sizes), index, sizes)
        x = jnp.pad(x, [(0, int(axis in axes)) for axis in range(x.ndim)])
    x = scatter(x, index, values, dimension_numbers, mode="promise_in_bounds" if dropping else mode)
    return [x[*map(slice, shape)]]


def _cond(
    index: Array, *operands: Array, branches: Any, branches_platforms: Any = None
) -> list[Array]:
    """The generator has no branches, so all are taken. Of those for platforms, the CPU's is."""
    for branch, platforms in zip(branches, branches_platforms or (), strict=False):
        if platforms is None or "cpu" in platforms:
            return lowered(branch, *operands)
    results = zip(*(lowered(branch, *operands) for branch in branches), strict=True)
    return [jax.lax.select_n(index, *each) for each in results]


def _scan(
    *operands: Array, jaxpr: Any, length: int, reverse: bool, ft_in: Any, **_: Any
) -> list[Array]:
    """The generator has no loops, so each turn is written out."""
    constants, carry, rows = (list(part) for part in ft_in.update(operands).unpack())
    results, order = [], slice(None, None, -1 if reverse else 1)
    for turn in range(length)[order]:
        outputs = lowered(jaxpr, *constants, *carry, *(x[turn] for x in rows))
        carry = outputs[: len(carry)]
        results.append(outputs[len(carry) :])
    return [*carry, *map(jnp.stack, zip(*results[order], strict=True))]


def _solved(matrix: Array, values: Array) -> Array:
    """Gauss–Jordan elimination with partial pivoting, since ONNX has no linear solver."""
    size, row = len(matrix), np.arange(len(matrix), dtype="i4")
    rows = jnp.concatenate([matrix, values.reshape(size, -1)], axis=1)
    for column in row:
        best = jnp.where(row >= column, jnp.abs(rows[:, column]), -1).argmax()
        rows = get(rows, jnp.where(row == column, best, jnp.where(row == best, column, row)))
        pivot = rows[column] / rows[column, column]
        rows = jnp.where(row[:, None] == column, pivot, rows - rows[:, column, None] * pivot)
    return rows[:, size:].reshape(values.shape)


def _call(
    *operands: Array, name: str = "", jaxpr: Any = None, call_jaxpr: Any = None, **_: Any
) -> list[Array]:
    if name == "solve" and len(operands) == 2 and operands[0].ndim == 2 >= operands[1].ndim:
        return _traced(_solved, *operands)
    return lowered(jaxpr or call_jaxpr, *operands)


def _traced(function: Callable[..., Any], *operands: Any) -> list[Array]:
    return lowered(jax.make_jaxpr(function)(*operands), *operands)


_RULES: dict[str, Callable[..., list[Array]]] = FAST_FORMS | {
    "dynamic_slice": _dynamic_slice,
    "scatter": partial(_scatter, jax.lax.scatter),
    "scatter-add": partial(_scatter, jax.lax.scatter_add),
    "scatter-sub": partial(_scatter, jax.lax.scatter_sub),
    "scatter-mul": partial(_scatter, jax.lax.scatter_mul),
    "scatter-min": partial(_scatter, jax.lax.scatter_min),
    "scatter-max": partial(_scatter, jax.lax.scatter_max),
    "platform_index": lambda platforms: [jnp.int32(0)],
    "cond": _cond,
    "scan": _scan,
    "le_to": lambda left, right: [left <= right],
    "lt_to": lambda left, right: [left < right],
    "jit": _call,
    "custom_vjp_call": _call,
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
        kinds: list[Any] = [x.aval for x in equation.outvars]
        params = equation.params
        if all(x.size == 0 for x in kinds):
            results: Any = [np.zeros(x.shape, x.dtype) for x in kinds]
        elif (rule := _RULES.get(primitive.name)) and params.get("length", 0) <= MOST_TURNS:
            results = rule(*map(jnp.asarray, operands), **params)
        elif primitive.is_high(*(x.aval for x in equation.invars), **params):
            results = _traced(partial(primitive.to_lojax, **params), *operands)
        else:
            results = primitive.bind(*operands, **primitive.get_bind_params(params))
            results = results if primitive.multiple_results else [results]
        values.update(zip(equation.outvars, results, strict=True))
    return [*map(read, program.outvars)]
