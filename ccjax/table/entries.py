"""Tables whose entries keep several running sums, and are revised a chain at a time.

All chains of such a table are equally long, so its size never changes.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.table.table import Table, chains, empty

STEADIEST = 8.0  # an entry's point is the mean of about this much of the latest weight


class Entries(NamedTuple):
    """Some of a table's places. A free one has label -1."""

    points: Float[Array, "axis entry"]
    labels: Int[Array, " entry"]
    weights: Float[Array, " entry"]
    values: Float[Array, "field entry"]


def with_fields(
    axes: int, keyed: int, fields: int, reach: float, buckets: int, chain: int
) -> Table:
    """An empty table whose entries each keep `fields` sums."""
    table = empty(axes, reach, buckets, chain, keyed)
    return table.replace(values=jnp.zeros((fields, len(table.labels))))


def _columns(table: Table) -> Entries:
    return Entries._make(getattr(table, name) for name in Entries._fields)


def _chains(table: Table, begin: Int[Array, " chain"]) -> Entries:
    """Some chains, end to end. Each is read as whole rows, which is quick in the exported step."""

    def read(column: Array) -> Array:
        firsts = np.arange(0, column.size, column.shape[-1], dtype="i4")[:, None] // table.width
        rows = get(column.reshape(-1, table.width), firsts + begin // table.width)
        return rows.reshape(*column.shape[:-1], -1)

    return Entries._make(map(read, _columns(table)))


def neighbourhood(table: Table, point: Float[Array, " axis"]) -> Entries:
    """The entries within the table's reach of a point. All other places come back as free."""
    begin, length = chains(table, point, around=True)
    read = _chains(table, begin)
    near = ((read.points - point[:, None]) ** 2).sum(axis=0) <= table.reach**2
    found = near & jnp.repeat(length > 0, table.width)
    return read._replace(labels=jnp.where(found, read.labels, -1))


def chain_at(table: Table, point: Float[Array, " axis"]) -> tuple[Int[Array, ""], Entries]:
    """Where the chain of a point's own cell begins, and its places."""
    begin = chains(table, point, around=False)[0]
    return begin[0], _chains(table, begin)


def rewritten(table: Table, begin: Int[Array, ""], chain: Entries) -> Table:
    """The table with a chain of `chain_at` put back."""
    write = partial(jax.lax.dynamic_update_slice_in_dim, axis=-1, allow_negative_indices=False)
    columns = (write(old, new, begin) for old, new in zip(_columns(table), chain, strict=True))
    return table.replace(**Entries._make(columns)._asdict())


def added(
    chain: Entries,
    alike: Bool[Array, " entry"],
    point: Float[Array, " axis"],
    label: Int[Array, ""],
    weight: Float[Array, ""],
    values: Float[Array, " field"],
) -> Entries:
    """Add to the entry with this label among those `alike`, or else replace the lightest one.

    The entry moves towards `point`. Weight 0 or label -1 changes nothing.
    """
    same = alike & (chain.labels == label)
    at = np.arange(len(same), dtype="i4") == jnp.where(same, -1, chain.weights).argmin()
    at &= (weight > 0) & (label >= 0)
    total = chain.weights * same + weight
    pull = weight / total.clip(1e-9, STEADIEST)
    moved = jnp.where(same, chain.points + pull * (point[:, None] - chain.points), point[:, None])
    return Entries(
        points=jnp.where(at, moved, chain.points),
        labels=jnp.where(at, label, chain.labels),
        weights=jnp.where(at, total, chain.weights),
        values=jnp.where(at, chain.values * same + values[:, None], chain.values),
    )
