"""What a traced function changes in its arrays, so that the step in C can change them in place."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun
from jaxtyping import Array


class Write(NamedTuple):
    """Values that lie end to end in a flattened array, from `offset` + `shift` on."""

    offset: int
    shift: Array | None
    values: Array


def _rows(shape: tuple[int, ...], block: Array, corner: list[Array]) -> list[Write]:
    """A block of an array, row by row. As in JAX, it is moved until it lies inside."""
    strides = np.cumprod([1, *shape[:0:-1]])[::-1].tolist()
    sizes = zip(corner, shape, block.shape, strides, strict=True)
    shift = jnp.int32(sum(jnp.clip(at, 0, whole - part) * step for at, whole, part, step in sizes))
    rows = np.ndindex(block.shape[:-1])
    return [Write(int(np.dot(row, strides[:-1])), shift, block[row]) for row in rows]


def writes_of(function: Callable[..., Any], *arrays: Array) -> tuple[list[list[Write]], Any]:
    """What turns each array into its new form, where `function` returns those and something else.

    An array that only has blocks updated needs only those written, and an unchanged one nothing.
    """
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arrays)
    program = closed.jaxpr
    updates = {e.outvars[0]: e for e in program.eqns if e.primitive.name == "dynamic_update_slice"}
    blocks = []
    for old, new in zip(program.invars, program.outvars, strict=False):
        found, source = list[Any](), new
        while not isinstance(source, Literal) and source in updates:
            source, *block = updates[source].invars
            found.insert(0, block)
        blocks.append(found if source is old else [[new]])
    wanted, structure = jax.tree.flatten((blocks, program.outvars[len(arrays) :]))
    sliced = ClosedJaxpr(program.replace(outvars=wanted), closed.consts)
    blocks, others = jax.tree.unflatten(
        structure, [*map(jnp.asarray, jaxpr_as_fun(sliced)(*arrays))]
    )
    writes = [
        [
            write
            for values, *corner in some
            for write in (
                _rows(array.shape, values, corner) if corner else [Write(0, None, values)]
            )
        ]
        for array, some in zip(arrays, blocks, strict=True)
    ]
    return writes, jax.tree.unflatten(jax.tree.structure(shapes[1]), others)
