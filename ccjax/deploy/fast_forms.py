"""Other forms of some JAX primitives, whose generated loops a C compiler can vectorise."""

from collections.abc import Callable
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.base.indexing import get, put
from ccjax.native.arena import LANES

SHALLOW = 16  # a compiler unrolls a sum of this many products, and vectorises across the sums
COUNTED = 128, 384  # lengths at which comparing all pairs of a list is quicker than sorting it


def _dot_general(left: Array, right: Array, dimension_numbers: Any, **_: Any) -> list[Array]:
    """As a product of matrices that sums along the rows of both, in whole vector registers."""
    sides, free, kind = [], [], jnp.result_type(left, right)
    for x, summed, batch in zip((left, right), *dimension_numbers, strict=True):
        own = [axis for axis in range(x.ndim) if axis not in (*summed, *batch)]
        lead, depth = [x.shape[axis] for axis in batch], prod(x.shape[axis] for axis in summed)
        side = x.astype(kind).transpose(*batch, *own, *summed)
        side = side.reshape(*lead, prod(x.shape[axis] for axis in own), depth)
        if depth > SHALLOW and depth % LANES:
            side = jnp.concatenate([side, np.zeros((*side.shape[:-1], -depth % LANES), kind)], -1)
        sides.append(side)
        free += [x.shape[axis] for axis in own]
    return [(sides[0] @ sides[1].swapaxes(-1, -2)).reshape(*lead, *free)]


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
    if x.ndim == 1 and len(x) > 16 * LANES and x.dtype == np.float32:
        x = jnp.concatenate([x, x[: -len(x) % LANES]]).reshape(-1, LANES).max(axis=0)
    return [x.max(axes)]


def _argmax(x: Array, axes: tuple[int], index_dtype: Any) -> list[Array]:
    """Of flags, the least index of a true one, which needs no loop with a branch."""
    if x.dtype != bool or x.ndim > 1:
        return [jax.lax.argmax(x, *axes, index_dtype)]
    return [jnp.where(x, np.arange(len(x), dtype=index_dtype), len(x)).min() % len(x)]


def _top_k(x: Array, k: int, **params: Any) -> list[Array]:
    """Of a long list, most of which is wanted, by counting. The generator sorts by insertion."""
    if x.ndim > 1 or not COUNTED[0] <= k <= len(x) <= COUNTED[1]:
        return list(jax.lax.top_k(x, k, **params))
    place = np.arange(len(x), dtype="i4")
    key = _reduce_sum((x > x[:, None]).astype(np.int32), (1,))[0] * len(x) + place
    rank = _reduce_sum((key < key[:, None]).astype(np.int32), (1,))[0]
    index = put(jnp.zeros(len(x), np.int32), rank, place)[:k]
    return [get(x, index), index]


FAST_FORMS: dict[str, Callable[..., list[Array]]] = {
    "dot_general": _dot_general,
    "reduce_sum": _reduce_sum,
    "reduce_or": _reduce_or,
    "reduce_and": _reduce_and,
    "reduce_max": _reduce_max,
    "argmax": _argmax,
    "top_k": _top_k,
}
