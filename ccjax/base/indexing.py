"""Indexing for indices that are known to be in range.

JAX's own wraps and clips every index. In the exported step each of those is several ONNX nodes,
and the number of nodes sets the driver's time.
"""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

_IN_RANGE: Any = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def get(array: Any, index: Any) -> Array:
    """`array[index]`, along the first axis."""
    return (
        jnp.asarray(array)
        .at[jnp.ravel(index)]
        .get(**_IN_RANGE)
        .reshape(jnp.shape(index) + array.shape[1:])
    )


def put(array: Array, index: Array, values: Any) -> Array:
    """`array` with `values` at `index`."""
    return array.at[index].set(values, **_IN_RANGE)


def add(array: Array, index: Array, values: Any) -> Array:
    """`array` with `values` added at `index`."""
    return array.at[index].add(values, **_IN_RANGE)
