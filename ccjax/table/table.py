"""A chained hash table of labelled chart points, with fixed shapes (eq. 34–36).

A δ-ball crosses cell borders, so either lookups or entries must reach into the cells around them.
A plain table keeps each entry once, and a lookup reads two cells on each axis. A `spread` table
has cells half as wide and keeps each entry in three on each axis, so a lookup reads one chain.
"""

from collections.abc import Callable
from functools import partial
from math import floor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, ArrayLike, Float, Int

from ccjax.base.indexing import get
from ccjax.table.hashing import CELL_LIMIT, cell_key, cell_of, draw_hash, universal_hash

MARGIN = 1.01  # on the size of a cell, for rounding


class Table(struct.PyTreeNode):
    """The chains lie end to end, and `width` free places follow. A free place has label -1."""

    # Untyped, since `vmap` rebuilds a table with batch axes and with placeholders.
    points: Any  # [axis, entry]
    labels: Any  # [entry]
    weights: Any  # [entry]
    start: Any  # [bucket + 1]
    reach: Any  # the greatest δ that a lookup may use
    evicted: Any  # how many entries insertion has pushed out of a full chain
    factors: tuple[int, ...] = struct.field(pytree_node=False)
    width: int = struct.field(pytree_node=False)  # the longest chain
    spread: bool = struct.field(pytree_node=False)
    values: Any = None  # [field, entry], in a table whose entries keep more than a weight


def _buckets(
    points: Any, reach: Any, factors: tuple[int, ...], buckets: int, spread: bool, around: bool
) -> tuple[Any, Any]:
    """The buckets [cell, point] of points [axis, point], and which of them repeat no earlier one.

    `around` gives every cell within reach of a point, in place of its own.
    """
    across = 1 + around * (1 + spread)
    keyed = points[: len(factors) // 2]
    corner = cell_of(keyed, reach * np.float32(MARGIN * (2 - spread)), (across - 1) / 2)
    steps = np.indices([across] * len(corner), np.int32).reshape(len(corner), -1, 1)
    bucket = universal_hash(cell_key(corner[:, None] + steps), factors, buckets)
    if not around:
        return bucket, np.ones((1, 1), bool)
    earlier = np.tri(len(bucket), k=-1, dtype=bool)[..., None]
    return bucket, ~((bucket[:, None] == bucket) & earlier).any(axis=1)


def build(
    points: Float[np.ndarray, "entry axis"],
    labels: Int[np.ndarray, " entry"],
    weights: Float[np.ndarray, " entry"],
    reach: float,
    *,
    buckets: int | None = None,
    spare: int = 0,
    spread: bool = False,
    seed: int = 0,
    keyed: int | None = None,
) -> Table:
    """A table of every given entry, with `spare` free places in each chain.

    Cells are made on the first `keyed` axes, and on three at most. The others are only compared.
    """
    if spread and spare:
        raise ValueError("a spread table is for reading, so it has no spare places")
    buckets = buckets or max(len(points) * (1 + 3 * spread), 1)
    factors = draw_hash(seed, keyed or points.shape[1])
    columns = np.array(points.T, "f4", order="C")
    bucket, fresh = _buckets(columns, np.float32(reach), factors, buckets, spread, around=spread)
    # Sorting the two as one number is several times faster than an argsort.
    keys = (bucket.astype(np.int64) << 32 | np.arange(len(points))).ravel()
    keys = np.sort(keys[fresh.ravel()] if spread else keys)
    bucket, entry = keys >> 32, keys & 0xFFFFFFFF
    size = np.bincount(bucket, minlength=buckets) + spare
    start, width = np.r_[0, size.cumsum()].astype("i4"), max(int(size.max()), 1)
    place = np.arange(len(entry)) + spare * bucket if spare else slice(len(entry))
    stored = []
    for values, free, dtype in ((columns, 0, "f4"), (labels, -1, "i4"), (weights, 0, "f4")):
        stored.append(np.full((*values.shape[:-1], start[-1] + width), free, dtype))
        stored[-1][..., place] = values.take(entry, axis=-1)
    arrays = dict(zip(("points", "labels", "weights"), stored, strict=True))
    arrays |= {"start": start, "reach": np.array(reach, "f4"), "evicted": np.array(0, "i4")}
    return Table(**jax.device_put(arrays), factors=factors, width=width, spread=spread)


def empty(
    axes: int, reach: float, buckets: int = 64, chain: int = 4, keyed: int | None = None
) -> Table:
    """A plain table with room for `chain` entries in each bucket.

    The default size suits what a tracker finds in service: few entries, read in every round.
    """
    nothing = np.zeros((0, axes)), np.zeros(0, int), np.zeros(0)
    return build(*nothing, reach, buckets=buckets, spare=chain, keyed=keyed)


def chains(table: Table, point: Array, around: bool) -> tuple[Array, Array]:
    """Where the chains for a point begin, and their lengths. A repeated chain has none."""
    shape = table.reach, table.factors, len(table.start) - 1, table.spread, around
    bucket, fresh = (array[:, 0] for array in _buckets(point[:, None], *shape))
    begin = get(table.start, bucket)
    return begin, (get(table.start, bucket + 1) - begin) * fresh


def _read(table: Table, point: Array, begin: Array) -> tuple[Array, Array, Array]:
    """The squared distances, labels and weights [width] of the places from `begin` on."""
    chain = partial(jax.lax.dynamic_slice, allow_negative_indices=False)
    points = chain(table.points, (0, begin), (len(point), table.width))
    labels, weights = (chain(x, (begin,), (table.width,)) for x in (table.labels, table.weights))
    squares = [(points[axis] - point[axis]) ** 2 for axis in range(len(point))]
    return sum(squares[1:], squares[0]), labels, weights


def lookup(
    table: Table, point: Float[Array, " axis"], delta: ArrayLike
) -> tuple[Int[Array, " found"], Float[Array, " found"]]:
    """Labels and weights of all entries within `delta` ≤ reach of `point`, padded with -1 and 0."""
    begin, length = chains(table, point, around=not table.spread)
    squared, labels, weights = jax.vmap(partial(_read, table, point))(begin)
    found = (np.arange(table.width, dtype="i4") < length[:, None]) & (labels >= 0)
    found &= squared <= jnp.minimum(delta, table.reach) ** 2
    return jnp.where(found, labels, -1).ravel(), jnp.where(found, weights, 0).ravel()


def finder(table: Table, delta: float) -> Callable[[float, float], list[int]]:
    """The labels near one point of a two-axis spread table, for a caller in plain Python.

    It reads the table's own memory, in less time than JAX takes to dispatch anything.
    """
    if not table.spread or len(table.points) != 2:
        raise ValueError("finder needs a table that was built with two axes and spread=True")
    columns = *np.asarray(table.points), table.labels, table.start
    xs, ys, labels, start = (np.asarray(column).data for column in columns)
    size, squared = float(table.reach) * MARGIN, min(delta, float(table.reach)) ** 2
    factors, buckets, edge = table.factors, len(start) - 1, CELL_LIMIT * size

    def find(x: float, y: float) -> list[int]:
        if -edge < x < edge and -edge < y < edge:
            cell = floor(x / size) + CELL_LIMIT, floor(y / size) + CELL_LIMIT
        else:
            cell = cell_of(np.array([x, y]), size).tolist()
        bucket = universal_hash(cell_key(cell), factors, buckets)
        chain = slice(start[bucket], start[bucket + 1])
        entries = zip(xs[chain].tolist(), ys[chain].tolist(), labels[chain].tolist())  # noqa: B905
        return [
            label for u, v, label in entries if (u - x) * (u - x) + (v - y) * (v - y) <= squared
        ]

    return find


def insert(
    table: Table, point: Float[Array, " axis"], label: ArrayLike, weight: ArrayLike
) -> Table:
    """Add an entry, or add its weight to a close one with the same label. Weight 0 does nothing.

    In a full chain it takes the place of the lightest entry, and `evicted` counts that.
    """
    if table.spread:
        raise ValueError("a spread table is for reading; build it again, or use a plain one")
    begin, length = (x[0] for x in chains(table, point, around=False))
    squared, labels, weights = _read(table, point, begin)
    place = np.arange(table.width, dtype=np.int32)
    same = (squared <= (table.reach / 8) ** 2) & (labels == label)
    # Equal weights take turns, so that a full chain does not renew the same place for ever.
    turn = (place - table.evicted) % table.width * 1e-3
    cost = jnp.where(place < length, jnp.where(same, -1, weights * (1 + turn)), 1e30)
    # The updates depend on the chain through these two alone, which lets XLA make them in place.
    at, least = begin + cost.argmin(), cost.min()
    wanted = jnp.asarray(weight) > 0
    adds, replaces = wanted & (least < 0), wanted & (least >= 0) & (length > 0)
    kept = table.weights[at] + jnp.where(adds, weight, 0)
    return table.replace(
        points=table.points.at[:, at].set(jnp.where(replaces, point, table.points[:, at])),
        labels=table.labels.at[at].set(jnp.where(replaces, label, table.labels[at])),
        weights=table.weights.at[at].set(jnp.where(replaces, weight, kept)),
        evicted=table.evicted + (wanted & (least > 0)),
    )


def insert_if(wanted: Array, table: Table, point: Array, label: Array) -> Table:
    """`insert` with weight 1, if it is wanted."""

    def contents(table: Table) -> dict[str, Array]:
        return {name: getattr(table, name) for name in ("points", "labels", "weights", "evicted")}

    changed = jax.lax.cond(
        wanted, lambda: contents(insert(table, point, label, 1.0)), lambda: contents(table)
    )
    return table.replace(**changed)
