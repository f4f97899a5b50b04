"""The power reference: what a meter reads now, less what it read when a tracker learnt its site."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Real

from ccjax.base.trees import choose
from ccjax.table.tally import Means, means

LEVEL_SLOTS = 2000.0  # that the reference rests on, once it has settled
LEAST_STEP_DB = 8.0  # powers that stay nearer than this to their usual values never mean a step
DRIFT_SLOTS = 200.0  # over which powers must stay far from their usual values to count as a step


class Reference(NamedTuple):
    """Both are in dB."""

    level: Means
    drift: Means  # of recent powers from their usual values


def new_reference(level_slots: float, drift_slots: float) -> Reference:
    """A reference of 0 dB with no drift, each as sure as if so many slots had shown it."""
    return Reference(level=means(0.0, level_slots), drift=means(0.0, drift_slots))


def updated(
    reference: Reference,
    off_db: Float[Array, ""],
    weight: Float[Array, ""],
    step_db: Real[ArrayLike, ""],
) -> Reference:
    """Take in a power that lies `off_db` over its usual value at the present reference.

    A drift of more than `step_db` is a step in the meter's gain, and the reference starts afresh.
    """
    level, drift = reference
    drift = drift.updated(off_db, weight, DRIFT_SLOTS)
    stepped = jnp.abs(drift.mean) > step_db
    level = level._replace(weight=jnp.where(stepped, 0, level.weight))
    return Reference(
        level=level.updated(level.mean + off_db, weight, LEVEL_SLOTS),
        drift=choose(stepped, means(0.0, DRIFT_SLOTS / 8), drift),
    )
