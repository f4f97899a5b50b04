"""A chained hash table of labelled chart points, with fixed shapes (eq. 34–36)."""

import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from ccjax.indexing import get
from ccjax.table.hashing import KEYED_AXES, cell_key, cell_of, draw_hash, universal_hash

# Cells a little over 2δ wide keep a δ-ball within two of them on each axis, rounding included.
CELL_PER_REACH = 2.02


class Table(struct.PyTreeNode):
    """The chains lie end to end. A place with no weight is free."""

    # Untyped, since `vmap` rebuilds a table with batch axes and with placeholders.
    points: Any  # [entry, axis]
    labels: Any  # [entry]
    weights: Any  # [entry]
    start: Any  # [bucket + 1]
    factors: Any
    reach: Any  # the greatest δ that a lookup may use
    evicted: Any  # how many entries insertion has pushed out of a full chain
    width: int = struct.field(pytree_node=False)  # the longest chain


def build(
    points: Float[np.ndarray, "entry axis"],
    labels: Int[np.ndarray, " entry"],
    weights: Float[np.ndarray, " entry"],
    reach: float,
    *,
    buckets: int | None = None,
    spare: int = 0,
    seed: int = 0,
) -> Table:
    """A table of every given entry, with `spare` free places in each chain."""
    buckets = buckets or max(len(points), 1)
    factors = draw_hash(seed, points.shape[1])
    points = points.astype(np.float32, copy=False)
    cell = cell_of(points, np.float32(reach) * np.float32(CELL_PER_REACH))
    bucket = universal_hash(cell_key(cell), factors, buckets)
    order = np.argsort(bucket)
    size = np.bincount(bucket, minlength=buckets) + spare
    place = np.arange(len(order)) + spare * bucket[order]
    columns = []
    for values, dtype in ((points, "f4"), (labels, "i4"), (weights, "f4")):
        columns.append(np.zeros((max(size.sum(), 1), *values.shape[1:]), dtype))
        columns[-1][place] = values[order]
    rest = np.r_[0, size.cumsum()].astype("i4"), factors, np.float32(reach), np.int32(0)
    fields = *jax.device_put((*columns, *rest)), max(int(size.max()), 1)
    return Table(*fields)


def empty(axes: int, reach: float, buckets: int, chain: int) -> Table:
    """A table with room for `chain` entries in each bucket."""
    nothing = np.zeros((0, axes)), np.zeros(0, int), np.zeros(0)
    return build(*nothing, reach, buckets=buckets, spare=chain)


def _chains(table: Table, cell: Int[Array, "cell keyed"]) -> tuple[Array, Array]:
    """The places [cell, width] of each cell's chain, and which of them really belong to it."""
    bucket = universal_hash(cell_key(cell), table.factors, len(table.start) - 1)
    place = get(table.start, bucket)[:, None] + np.arange(table.width, dtype=np.int32)
    seen_before = (bucket[:, None] == bucket) & np.tri(len(cell), k=-1, dtype=bool)
    inside = (place < get(table.start, bucket + 1)[:, None]) & ~seen_before.any(axis=1)[:, None]
    return jnp.minimum(place, len(table.labels) - 1), inside


def lookup(
    table: Table, point: Float[Array, " axis"], delta: ArrayLike
) -> tuple[Int[Array, " found"], Float[Array, " found"]]:
    """Labels and weights of all entries within `delta` ≤ reach of `point`, padded with -1 and 0."""
    corner = cell_of(point, table.reach * CELL_PER_REACH, shift=0.5)
    steps = np.array(list(itertools.product((0, 1), repeat=len(corner))), np.int32)
    place, inside = (array.ravel() for array in _chains(table, corner + steps))
    weights = get(table.weights, place)
    near = ((get(table.points, place) - point) ** 2).sum(axis=1) <= jnp.minimum(
        delta, table.reach
    ) ** 2
    found = inside & near & (weights > 0)
    return jnp.where(found, get(table.labels, place), -1), jnp.where(found, weights, 0)


def insert(
    table: Table, point: Float[Array, " axis"], label: ArrayLike, weight: ArrayLike
) -> Table:
    """Add an entry, or add its weight to a close one with the same label. Weight 0 does nothing.

    In a full chain it takes the place of the lightest entry, and `evicted` counts that.
    """
    cell = cell_of(point, table.reach * CELL_PER_REACH)
    place, inside = (array[0] for array in _chains(table, cell[None]))
    weights = get(table.weights, place)
    close = ((get(table.points, place) - point) ** 2).sum(axis=1) <= (table.reach / 8) ** 2
    same = close & (get(table.labels, place) == label) & (weights > 0)
    # Equal weights take turns, so that a full chain does not renew the same place for ever.
    turn = (np.arange(table.width, dtype=np.int32) - table.evicted) % table.width * 1e-3
    choice = jnp.argmin(jnp.where(inside, jnp.where(same, -1, weights * (1 + turn)), 1e30))
    at, wanted = place[choice], jnp.asarray(weight) > 0
    adds, replaces = wanted & inside[choice] & same[choice], wanted & inside[choice] & ~same[choice]
    kept = table.weights[at] + jnp.where(adds, weight, 0)
    return table.replace(
        points=table.points.at[at].set(jnp.where(replaces, point, table.points[at])),
        labels=table.labels.at[at].set(jnp.where(replaces, label, table.labels[at])),
        weights=table.weights.at[at].set(jnp.where(replaces, weight, kept)),
        evicted=table.evicted + (wanted & ~adds & (~replaces | (weights[choice] > 0))),
    )


def lookup_if(wanted: Array, table: Table, point: Array, delta: ArrayLike) -> tuple[Array, Array]:
    """`lookup`, or nothing found. The exported step skips the work unless it is wanted."""
    places = table.width << min(len(point), KEYED_AXES)
    nothing = jnp.full(places, -1, jnp.int32), jnp.zeros(places)
    return jax.lax.cond(wanted, lambda: lookup(table, point, delta), lambda: nothing)


def insert_if(wanted: Array, table: Table, point: Array, label: Array) -> Table:
    """`insert` with weight 1, likewise."""
    return jax.lax.cond(wanted, lambda: insert(table, point, label, 1.0), lambda: table)
