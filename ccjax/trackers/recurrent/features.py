"""The latest reading of each pair, and the network's inputs that are made from them."""

from functools import cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.base.indexing import get, put
from ccjax.chart.layers import squash
from ccjax.environment import Readings
from ccjax.radio.beams import Grid
from ccjax.trackers.contract import Knobs, Link
from ccjax.trackers.recurrent.network import Observation

WINDOW = 27  # pairs around the strongest: about three beams each way on two axes
STRONGEST = 4  # readings of a round that are named to the network, wherever they lie
LONG_AGO = -(2**20)  # the slot of a pair that was never read; its age stays exact in float32


class Latest(NamedTuple):
    """Indexed by pair + 1. The first place takes failed readings, and is never read back."""

    power_db: Float[Array, " pair_or_none"]
    slot: Int[Array, " pair_or_none"]


def nothing_read(grid: Grid) -> Latest:
    return Latest(
        power_db=jnp.zeros(grid.pairs + 1), slot=jnp.full(grid.pairs + 1, LONG_AGO, jnp.int32)
    )


def keep(latest: Latest, link: Link, seen: Readings) -> Latest:
    """Take in a round's readings."""
    at = jnp.where(seen.ok, seen.pair + 1, 0)
    slot = jnp.where(seen.ok, link.slot, LONG_AGO)
    return Latest(power_db=put(latest.power_db, at, seen.power_db), slot=put(latest.slot, at, slot))


@cache
def windows(grid: Grid) -> Int[np.ndarray, "pair_or_none window"]:
    """At pair + 1, the nearest pairs to it, itself first."""
    return grid.move(np.arange(-1, grid.pairs)[:, None], grid.nearest_offsets(WINDOW)).astype("i4")


@cache
def _coordinates(grid: Grid) -> Float[np.ndarray, "pair_or_none 4"]:
    return grid.point(np.arange(-1, grid.pairs)).astype("f4")


def observation(
    grid: Grid,
    known_as: Int[Array, " pair_or_none"],
    level_db: Float[Array, ""],
    history: bool,
    knobs: Knobs,
    link: Link,
    latest: Latest,
    seen: Readings,
) -> Observation:
    """Describe a round that `latest` already holds, relative to the strongest pair of the slot.

    The scale factors only bring each input to about unit size.
    """
    pairs = jnp.stack([link.pair, link.last_pair, link.earlier_pair]) + 1
    window = get(windows(grid), pairs[0]) + 1
    age = (link.slot - get(latest.slot, window)).astype(float)
    ages = jnp.stack(
        [
            jnp.where(age == 0, 1.0, 0),
            jnp.where(age == 1, 1.0, 0),
            jnp.where(age > 1, 4 / (2 + age), 0),
        ]
    )
    ages = ages if history else ages[:1]
    relative = ages * squash(2 * (get(latest.power_db, window) - link.power_db))

    points, linked = get(_coordinates(grid), pairs), (pairs > 0).astype(float)
    moves = points[:2] - points[1:]
    if grid.wrap:
        moves -= jnp.floor(moves / grid.sizes + 0.5) * grid.sizes
    moves *= linked[1:, None]
    changes = jnp.stack(
        [link.power_db - link.last_db, link.change_db, link.power_db - link.peak_db]
    )
    counts = jnp.stack([link.dwell, link.age]).astype(float) * np.array([1, 0.125], "f4")
    past = jnp.concatenate([changes, counts]) * linked[1]
    lately = [past, moves.ravel()] if history else [past[:1], moves[0]]
    numbers = squash(2 * jnp.concatenate([*lately, seen.ok.astype(float).sum(keepdims=True)]))
    flags = (
        link.round == 1,
        seen.swept,
        link.pause > 0,
        knobs["max_rounds"] < 2,
        knobs["feedback_delay"] > 0,
    )
    level = ((link.power_db - level_db) / 10).clip(-6, 6)
    where = points[0] * np.float32(4 / grid.sizes) - np.float32(2 * (grid.sizes > 1))
    parts = ages, relative, numbers, jnp.stack(flags).astype(float), linked[1:2], level, where

    power_db, top = jax.lax.top_k(seen.power_db, STRONGEST)
    others = get(seen.pair, top)
    heard = (get(seen.ok, top) & (others != link.pair)).astype(float)
    return Observation(
        local=jnp.concatenate([part.ravel() for part in parts]),
        anchor=get(known_as, pairs[0]),
        others=get(known_as, others + 1),
        strength=jnp.stack([jnp.exp((power_db - link.power_db) / 6) * heard, 0.5 * heard], axis=1),
    )
