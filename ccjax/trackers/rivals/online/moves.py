"""Counts of a link's moves from each pair, by the round and by the change in power before it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, Real

from ccjax.base.trees import repeat, take
from ccjax.table.tally import Means, means

EDGES_DB = np.array([-10, -5, -3, -1.8, -1, -0.5, -0.2, 0.2, 1], "f4")
"""Bins of the change in power. They are finer among falls, which announce a move."""
CONTEXTS = 2 * (len(EDGES_DB) + 1)
LABELS = 24  # pairs that are kept for each; hardly any pair is left for more than that many
SITE_SPAN = 2000.0  # slots that a mean over the whole site rests on
PRIOR_SLOTS = 10.0  # that the chances at a new site count as


class Row(NamedTuple):
    """What is known of the moves from one pair."""

    labels: Int[Array, "*pair label"]
    pooled: Float[Array, "*pair label"]  # moves between the two, either way and in any context
    wins: Float[Array, "*pair context label"]
    tries: Float[Array, "*pair context label"]
    visits: Float[Array, "*pair context"]


class Moves(NamedTuple):
    rows: Row  # at pair + 1
    rate: Means  # [context]: of any move
    near: Means  # [context, offset]: the share of probes at each offset that won


def no_moves(pairs: int, offsets: int) -> Moves:
    """It starts by expecting more of neighbours than is usual, so that they get tried."""
    counts = jnp.zeros((CONTEXTS, LABELS))
    row = Row(
        labels=jnp.full(LABELS, -1, jnp.int32),
        pooled=jnp.zeros(LABELS),
        wins=counts,
        tries=counts,
        visits=jnp.zeros(CONTEXTS),
    )
    return Moves(
        rows=repeat(row, pairs + 1),
        rate=means(np.full(CONTEXTS, 0.3), PRIOR_SLOTS),
        near=means(np.tile(0.3 / (1 + np.arange(offsets)), (CONTEXTS, 1)), PRIOR_SLOTS),
    )


def context_of(turn: Int[Array, ""], change_db: Float[Array, ""]) -> Int[Array, ""]:
    return turn * (len(EDGES_DB) + 1) + (change_db > EDGES_DB).sum()


def noted(
    rows: Row,
    pair: Int[Array, ""],
    label: Int[Array, ""],
    weight: Float[Array, ""],
    visited: Bool[Array, " context"],
    probed: Int[Array, " probe"],
    span: Real[ArrayLike, ""],
) -> Row:
    """Count a visit to `pair`, and a move to `label`, which may push out the rarest one."""
    row = take(rows, pair + 1)
    same = row.labels == label
    at = (np.arange(LABELS) == jnp.where(same, -1, row.pooled).argmin()) & (weight > 0)
    labels, stays, kept = jnp.where(at, label, row.labels), same | ~at, 1 - visited / span
    tried = at | (labels[:, None] == probed).any(axis=1)
    row = Row(
        labels=labels,
        pooled=stays * row.pooled + at * weight,
        wins=kept[:, None] * stays * row.wins + visited[:, None] * at * weight,
        tries=kept[:, None] * stays * row.tries + visited[:, None] * tried,
        visits=kept * row.visits + visited,
    )
    return jax.tree.map(lambda all_, one: all_.at[pair + 1].set(one), rows, row)
