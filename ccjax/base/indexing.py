"""Indexing for indices that are known to be in range.

JAX's own wraps and clips every index, which only slows the exported step: its C clips them anyway.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

_IN_RANGE: Any = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def get(array: Any, index: Any, axis: int = 0) -> Array:
    """`array[index]`, along one axis."""
    found = jnp.asarray(array).at[(*[slice(None)] * axis, jnp.ravel(index))].get(**_IN_RANGE)
    return found.reshape(array.shape[:axis] + jnp.shape(index) + array.shape[axis + 1 :])


def put(array: Array, index: Array, values: Any) -> Array:
    """`array` with `values` at `index`."""
    return array.at[index].set(values, **_IN_RANGE)


def add(array: Array, index: Array, values: Any) -> Array:
    """`array` with `values` added at `index`."""
    return array.at[index].add(values, **_IN_RANGE)
