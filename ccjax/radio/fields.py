"""Gaussian random fields over the ground and over time, as sums of sinusoids."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

SINUSOIDS = 256  # enough for the sum to be close to Gaussian


def gaussian_fields(
    key: PRNGKeyArray,
    distance_m: Float[Array, " field"],
    position_m: Float[Array, "2"],
    age: Float[Array, ""],
) -> Float[Array, " field"]:
    """Independent unit normal fields at one place and time.

    Each has the correlation exp(−d / `distance_m`) between places d apart, and exp(−a²) between
    two values of `age` that are a apart.
    """
    spatial, temporal = jax.random.split(key)
    jitter, bearing, phase = jax.random.uniform(spatial, (3, len(distance_m), SINUSOIDS))
    # In the plane, the spectrum of exp(−d) has the share 1 / √(1 + k²) beyond wavenumber k.
    beyond = (jnp.arange(SINUSOIDS) + jitter.clip(0.01)) / SINUSOIDS
    wavenumber = jnp.sqrt(1 / beyond**2 - 1) / distance_m[:, None]
    bearing *= 2 * jnp.pi
    along = position_m[0] * jnp.cos(bearing) + position_m[1] * jnp.sin(bearing)
    drift = jnp.sqrt(2.0) * jax.random.normal(temporal, phase.shape) * age
    waves = jnp.cos(wavenumber * along + drift + 2 * jnp.pi * phase)
    return waves.sum(axis=1) * jnp.sqrt(2 / SINUSOIDS)
