"""Large-scale parameters of the urban street canyon (UMi) in TR 38.901 V16.1."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from ccjax.radio.fields import gaussian_fields

LOS_CORRELATION_M = 50.0  # Table 7.6.3.1-2
CLUSTER_SHADOWING_DB = 3.0  # Table 7.5-6


class LargeScale(NamedTuple):
    """Spreads are the log₁₀ of seconds, or of degrees in azimuth and zenith at each end."""

    ds: Array
    asd: Array
    asa: Array
    zsd: Array
    zsa: Array
    shadowing_db: Array
    k_db: Array


# Table 7.5-6, without and with line of sight.
DELAY_SCALING = 2.1, 3.0
CORRELATION_M = (10, 10, 9, 10, 10, 13, 1), (7, 8, 8, 12, 12, 10, 15)
CROSS_CORRELATION = (
    {
        "ds asa": 0.4, "ds zsd": -0.5, "ds shadowing_db": -0.7, "asd zsd": 0.5, "asd zsa": 0.5,
        "asa zsa": 0.2, "asa shadowing_db": -0.4,
    },
    {
        "ds asd": 0.5, "ds asa": 0.8, "ds zsa": 0.2, "ds shadowing_db": -0.4, "ds k_db": -0.7,
        "asd asa": 0.4, "asd zsd": 0.5, "asd zsa": 0.3, "asd shadowing_db": -0.5,
        "asd k_db": -0.2, "asa shadowing_db": -0.4, "asa k_db": -0.3, "shadowing_db k_db": 0.5,
    },
)  # fmt: skip


def _moments(los: bool, frequency_hz: float, ground_m: Array, rise_m: Array) -> list[tuple]:
    """The mean and deviation of each parameter (Tables 7.5-6 and 7.5-8)."""
    f = np.log10(1 + max(frequency_hz / 1e9, 2))
    if los:
        zsd = jnp.maximum(-0.21, 0.83 - 0.0148 * ground_m + 0.01 * jnp.abs(rise_m))
        return [
            (-7.14 - 0.24 * f, 0.38),
            (1.21 - 0.05 * f, 0.41),
            (1.73 - 0.08 * f, 0.28 + 0.014 * f),
            (zsd, 0.35),
            (0.73 - 0.1 * f, 0.34 - 0.04 * f),
            (0, 4),
            (9, 5),
        ]
    zsd = jnp.maximum(-0.5, 0.2 - 0.0031 * ground_m + 0.01 * jnp.maximum(rise_m, 0))
    return [
        (-6.83 - 0.24 * f, 0.28 + 0.16 * f),
        (1.53 - 0.23 * f, 0.33 + 0.11 * f),
        (1.81 - 0.08 * f, 0.3 + 0.05 * f),
        (zsd, 0.35),
        (0.92 - 0.04 * f, 0.41 - 0.07 * f),
        (0, 7.82),
        (-100, 0),
    ]


def _mixing(los: bool) -> np.ndarray:
    """The symmetric root of the cross-correlations, which mixes each field least."""
    matrix = np.eye(len(LargeScale._fields))
    for names, value in CROSS_CORRELATION[los].items():
        i, j = map(LargeScale._fields.index, names.split())
        matrix[i, j] = matrix[j, i] = value
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T


def large_scale(
    key: PRNGKeyArray, los: bool, frequency_hz: float, offset_m: Float[Array, "3"], age: Array
) -> LargeScale:
    """The parameters of a terminal at `offset_m` from the base station."""
    fields = gaussian_fields(key, jnp.array(CORRELATION_M[los], float), offset_m[:2], age)
    moments = _moments(los, frequency_hz, jnp.linalg.norm(offset_m[:2]), offset_m[2])
    normal = (_mixing(los) * fields).sum(axis=1)
    return LargeScale(*(mean + z * sigma for (mean, sigma), z in zip(moments, normal, strict=True)))


def los_probability(ground_m: Array) -> Array:
    """Table 7.4.2-1."""
    near = 18 / jnp.maximum(ground_m, 18)
    return near + jnp.exp(-ground_m / 36) * (1 - near)


def path_loss_db(los: bool, frequency_hz: float, distance_m: Array) -> Array:
    """Table 7.4.1-1 for a terminal at 1.5 m, short of the breakpoint (1.6 km at 26 GHz)."""
    distance, frequency = jnp.log10(distance_m), np.log10(frequency_hz / 1e9)
    clear = 32.4 + 21 * distance + 20 * frequency
    return clear if los else jnp.maximum(clear, 22.4 + 35.3 * distance + 21.3 * frequency)


def departure_tilt(los: bool, ground_m: Array) -> Array:
    """How far above the terminal the clusters leave the base station, in radians (Table 7.5-8)."""
    return (not los) * jnp.deg2rad(10 ** (3.3 - 1.5 * jnp.log10(jnp.maximum(ground_m, 10))))
