"""From weighted candidates to the pairs worth probing."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Num
from scipy import sparse

from ccjax.base.indexing import add
from ccjax.survey.sweeps import Sweeps

CHANCES = (
    0.6, 0.4, 0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01, 5e-3, 2e-3, 1e-3, 3e-4, 1e-4,
)  # fmt: skip
"""A ladder for the least chance that is worth a probe."""
COUNTS = (1, 2, 3, 4, 5, 6, 7, 9, 11, 13, 15, 19, 25, 32)
"""A ladder for the number of probes in a round."""
MOST_LIKELY_PAIRS = 640  # a network's output grows with the list, and rarer pairs teach it little
LIST_STEP = 64  # lists are rounded up to this, so that similar surveys share compiled programs


def total_weight(
    pairs: int, *candidates: tuple[Int[Array, " _"], Num[ArrayLike, "..."]]
) -> Float[Array, " pair"]:
    """Each pair's weight, summed over lists of (pairs, weights). Pair -1 is passed over."""
    pair = jnp.concatenate([pair for pair, _ in candidates])
    weight = jnp.concatenate([jnp.broadcast_to(weight, pair.shape) for pair, weight in candidates])
    return add(jnp.zeros(pairs + 1), pair + 1, weight.astype(float))[1:]


def likeliest(
    chance: Float[Array, " pair"], threshold: Num[ArrayLike, ""], width: int, at_least: Any = 0
) -> Int[Array, " probe"]:
    """Indices whose chance reaches `threshold`, likeliest first and padded with -1."""
    # Most chances are far too small. As zeros they need no sorting, which the step in C feels.
    least = jnp.minimum(threshold, chance.max()) * (jnp.asarray(at_least) <= 1)
    top, index = jax.lax.top_k(jnp.where(chance >= least, chance, 0), min(width, len(chance)))
    wanted = (top >= threshold) | (jnp.arange(len(top)) < at_least)
    return jnp.where(wanted & (top > 0), index, -1)


def first(pairs: Int[ArrayLike, " probe"], count: Num[ArrayLike, ""]) -> Int[Array, " probe"]:
    """The first `count` pairs, padded with -1."""
    return jnp.where(jnp.arange(jnp.size(pairs)) < count, pairs, -1)


def commonest(
    context: Int[np.ndarray, " sample"],
    label: Int[np.ndarray, " sample"],
    contexts: int,
    width: int,
    weight: Any = 1.0,
) -> tuple[Int[np.ndarray, "context width"], Float[np.ndarray, "context width"]]:
    """For each context, its `width` most frequent labels and their counts, padded with -1 and 0."""
    weight = np.broadcast_to(weight, context.shape)
    counts = sparse.coo_array((weight, (context, label)), (contexts, label.max(initial=0) + 1))
    counts = counts.tocsr().tocoo()
    order = np.lexsort((-counts.data, counts.row))
    row, column, count = counts.row[order], counts.col[order], counts.data[order]
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    labels, totals = np.full((contexts, width), -1, "i4"), np.zeros((contexts, width), "f4")
    at = row[rank < width], rank[rank < width]
    labels[at], totals[at] = column[rank < width], count[rank < width]
    return labels, totals


def likely_pairs(
    sweeps: Sweeps, earlier: Any = ()
) -> tuple[Int[np.ndarray, " known"], Int[np.ndarray, " pair"]]:
    """The pairs that are best most often, and each pair's place among them (or their number).

    Any room that is left goes to the `earlier` pairs first.
    """
    counts = np.bincount(sweeps.best[sweeps.usable], minlength=sweeps.grid.pairs)
    ever_best = -(-int(np.count_nonzero(counts)) // LIST_STEP) * LIST_STEP
    size = min(ever_best, MOST_LIKELY_PAIRS, len(counts))
    counts = 2 * counts + np.isin(np.arange(len(counts)), earlier)
    known = np.argsort(-counts, kind="stable")[:size].astype("i4")
    known_as = np.full(len(counts), size, "i4")
    known_as[known] = np.arange(size)
    return known, known_as
