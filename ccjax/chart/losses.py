"""The triplet loss (eq. 23)."""

import jax.numpy as jnp
from jaxtyping import Array, Float


def distance(
    a: Float[Array, "*batch axis"], b: Float[Array, "*batch axis"]
) -> Float[Array, "*batch"]:
    """Euclidean distance (eq. 11), with a finite gradient where the points coincide."""
    return jnp.sqrt(((a - b) ** 2).sum(axis=-1) + 1e-12)


def triplet(
    anchor: Float[Array, "*batch axis"],
    positive: Float[Array, "*batch axis"],
    negative: Float[Array, "*batch axis"],
    margin: float = 1.0,
) -> Float[Array, "*batch"]:
    """Zero once the negative is farther from the anchor than the positive, by `margin` (Δ)."""
    return jnp.maximum(distance(anchor, positive) - distance(anchor, negative) + margin, 0)
