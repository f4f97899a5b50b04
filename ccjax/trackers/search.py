"""Partial sweeps and background probes, over the pairs that a lost link is likeliest to need."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Bool, Float, Int, Real

from ccjax.base.indexing import get
from ccjax.base.trees import AnyArray
from ccjax.environment import Readings
from ccjax.settings import TOLERANCE_DB
from ccjax.survey.sweeps import REPORTED, Sweeps

SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256)
"""Of a partial sweep, and of the list that background probes go round."""
RATES = (0, 1 / 16, 1 / 8, 1 / 4, 3 / 8, 1 / 2, 3 / 4, 1, 1.5, 2, 3, 4, 6, 8)
"""Background probes a slot."""
EXPLORING = 1 / 8  # of a partial sweep goes round all the other pairs, so that none is out of reach
STILL_WANTED = 0.1  # the weight that a move keeps once a pair in the order serves it
MOST_ROWS = 4000  # of each kind, from which the look of noise is estimated
FEWEST_DARK = 20  # with fewer sweeps in outage, a survey says too little of what noise looks like


def first_and_some_others(
    order: Int[Array, " pair"],
    pairs: Int[AnyArray, ""],
    size: Real[AnyArray, ""],
    sweeps: Int[Array, ""],
    places: int,
) -> Int[Array, " named"]:
    """`size` of the first `pairs` in an order, padded with -1. None if `size` is all.

    Most are its first, and the rest go round the others from sweep to sweep.
    """
    place = np.arange(places, dtype="i4")
    count = jnp.where(size < pairs, size, 0).astype(jnp.int32)
    exploring = jnp.ceil(EXPLORING * count).astype(jnp.int32)
    fixed = count - exploring
    rotated = fixed + (place - fixed + sweeps * exploring) % (pairs - fixed)
    return jnp.where(place < count, get(order, jnp.where(place < fixed, place, rotated)), -1)


class Search(struct.PyTreeNode):
    """Where to look for a link at one site."""

    order: Int[Array, " pair"]  # every pair, the likeliest to be needed first
    outage_db: Float[Array, " size"]  # by the pairs swept: a `contrast_db` under this is noise

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(size for size in SIZES if size < len(self.order))

    @property
    def sweep_sizes(self) -> tuple[int, ...]:
        """Validation routes may never lose the link, and would then settle for a token sweep."""
        return tuple(size for size in self.sizes if size**2 >= len(self.order))

    def sweep(self, size: Real[AnyArray, ""], sweeps: Int[Array, ""]) -> Int[Array, " named"]:
        """The pairs of a partial sweep that follows `sweeps` others. None if `size` is all."""
        return first_and_some_others(
            self.order, len(self.order), size, sweeps, places=len(self.outage_db) - 1
        )

    def background(
        self, rate: Real[AnyArray, ""], among: Real[AnyArray, ""], slot: Int[Array, ""]
    ) -> Int[Array, " probe"]:
        """A slot's share of probes that go round the first `among` pairs, at `rate` a slot."""
        among, place = jnp.int32(among), np.arange(RATES[-1], dtype="i4")
        # In sixteenths of a probe, which every rate is, and wrapped so that nothing overflows.
        step = jnp.int32(16 * rate)
        done = slot % (16 * among) * step
        due = place < (done + step) // 16 - done // 16
        return jnp.where(due & (place < among), get(self.order, (done // 16 + place) % among), -1)

    def contrast_db(
        self, seen: Readings, named: Int[Array, ""], best_db: Float[Array, ""]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """How far a slot's best stands out from its sweep of `named` pairs, and noise's limit."""
        middle = jnp.clip(named // 2, 0, REPORTED - 1)
        limit_db = get(self.outage_db, jnp.minimum(named, len(self.outage_db) - 1))
        return best_db - get(seen.power_db, middle), limit_db


def outage_limit(contrast_db: Float[np.ndarray, " row"], dark: Bool[np.ndarray, " row"]) -> float:
    """A contrast that nine in ten sweeps in outage stay under.

    Without enough of those, it is somewhat less than that of any sweep.
    """
    known = np.isfinite(contrast_db)
    if (dark & known).sum() >= FEWEST_DARK:
        return float(np.quantile(contrast_db[dark & known], 0.9))
    return 0.8 * float(contrast_db[known].min()) if known.any() else 0.0


def _order(sweeps: Sweeps) -> Int[np.ndarray, " pair"]:
    """Greedily, the pair that is good enough for most of the moves that are not yet served.

    A move is a slot, in either direction of time, whose neighbour's best pair would miss in it.
    """
    steps, best, pairs = sweeps.steps(), sweeps.best, sweeps.grid.pairs
    row, before = np.r_[steps + 1, steps], np.r_[steps, steps + 1]
    row = row[~(sweeps.best_db[row] - sweeps.power_db(row, best[before]) <= TOLERANCE_DB)]
    row = np.r_[row, sweeps.spans(sweeps.usable)[0]]
    top = np.asarray(sweeps.data.top)[row]
    move, rank = np.nonzero(
        sweeps.best_db[row, None] - sweeps.power_db(row[:, None], top) <= TOLERANCE_DB / 2
    )
    pair, weight = top[move, rank], np.ones(len(row))
    # Pairs that no move needs come last, scattered so that a few of them span the codebook.
    bonus = np.random.default_rng(0).random(pairs) * 1e-30
    order = []
    for _ in range(min(SIZES[-1], pairs)):
        order.append(chosen := int((np.bincount(pair, weight[move], pairs) + bonus).argmax()))
        weight[move[pair == chosen]] *= STILL_WANTED
        bonus[chosen] = -np.inf
    rest = np.argsort(-np.bincount(pair, weight[move], pairs) - bonus)[: pairs - len(order)]
    return np.r_[order, rest].astype("i4")


def fit_search(sweeps: Sweeps) -> Search | None:
    """The order of a site's pairs, and what noise looks like in the first few of them."""
    if not (sizes := [size for size in SIZES if size < sweeps.grid.pairs]):
        return None
    order, kinds = _order(sweeps), (sweeps.covered, ~sweeps.covered)
    row = np.concatenate([np.flatnonzero(rows)[:: 1 + rows.sum() // MOST_ROWS] for rows in kinds])
    power_db, limits = sweeps.power_db(row[:, None], order[: sizes[-1]]), []
    for size in sizes:
        falling = -np.sort(-power_db[:, :size], axis=1)
        contrast_db = falling[:, 0] - falling[:, min(size // 2, REPORTED - 1)]
        limits.append(outage_limit(contrast_db, ~sweeps.covered[row]))
    outage_db = np.interp(np.arange(sizes[-1] + 1), sizes, limits).astype("f4")
    return Search(**jax.device_put({"order": order, "outage_db": outage_db}))
