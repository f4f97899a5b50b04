"""Counts of the best pair, given a pair, its power and its change in power. No chart."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.settings import TOLERANCE_DB, Settings
from ccjax.survey.sweeps import REPORTED, Sweeps
from ccjax.trackers.contract import (
    RECOVERY,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
    basics,
    recovery_due,
)
from ccjax.trackers.votes import CHANCES, commonest, likeliest, total_weight
from ccjax.training import History

LEVEL_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)  # bins of the power, by its spread in the survey
CHANGE_QUANTILES = (0.01, 0.025, 0.05, 0.08, 0.12, 0.17, 0.24, 0.33, 0.45, 0.6, 0.8, 0.95)
"""Bins of the change in power. They are finer among falls, which announce a move."""
SMOOTHING = 0.4  # of each count goes to the bins of change on either side as well
SERVABLE_DB = 1.5  # a pair this near the best might have been served, given noisy readings
MOST_SERVABLE = 4  # of those in one slot, which bounds the work with oversampled codebooks
GOOD_ENOUGH_DB = TOLERANCE_DB / 2  # a served pair this near the best needs no other to be probed
OFFSETS = 25  # moves to the nearest pairs are counted wherever they happen
SERVED_ONLY = 2.0  # as a chance it is never reached, so round one is the served pair alone


class Markov(Tracker):
    """Four counts, each backing off to the next: given (pair, change, level), given (pair,
    change), given the pair, and of the move to a neighbour given the change.

    Round one asks about the next slot, and round two about this one.
    """

    level_edges: Float[Array, " level_edge"]
    change_edges: Float[Array, " change_edge"]
    row: Int[Array, "2 pair change_or_any level_or_any"]  # of the counts, by round
    labels: Int[Array, "context label"]
    counts: Float[Array, "context label"]
    moves: Float[Array, "2 change offset"]  # chances, by round

    def ladders(self) -> Ladders:
        """The least chance that each round probes, and the counts that backing off is worth."""
        return RECOVERY | {
            "first": (SERVED_ONLY, *CHANCES),
            "second": (SERVED_ONLY, *CHANCES),
            "prior": (2, 4, 8, 16, 32, 64, 128, 256, 1024),
        }

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        turn = jnp.minimum(link.round, 1)
        power_db = jnp.where(turn == 0, link.last_db, link.power_db)
        change_db = jnp.where(turn == 0, link.change_db, link.power_db - link.last_db)
        level, change = (power_db > self.level_edges).sum(), (change_db > self.change_edges).sum()
        rows = self.row[turn, link.pair]
        weighted, left = [], jnp.float32(1)
        for row in (rows[change, level], rows[change, -1], rows[-1, -1]):
            total = self.counts[row].sum() + knobs["prior"]
            weighted.append((self.labels[row], left * self.counts[row] / total))
            left *= knobs["prior"] / total
        around = self.grid.move(link.pair, self.grid.nearest_offsets(OFFSETS))
        chance = total_weight(self.grid.pairs, *weighted, (around, left * self.moves[turn, change]))
        threshold = jnp.where(turn == 0, knobs["first"], knobs["second"])
        # The step fills an empty first round with the served pair.
        at_least = (turn == 0) & (threshold < SERVED_ONLY)
        return memory, likeliest(chance, threshold, self.width, at_least)

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        return memory, Verdict(again=knobs["second"] < SERVED_ONLY, sweep=recovery_due(knobs, link))


class Samples(NamedTuple):
    """What a round would have known, and the pair that it needed."""

    turn: Int[np.ndarray, " sample"]
    pair: Int[np.ndarray, " sample"]
    power_db: Float[np.ndarray, " sample"]
    change_db: Float[np.ndarray, " sample"]
    needed: Int[np.ndarray, " sample"]
    weight: Float[np.ndarray, " sample"]


def _samples(sweeps: Sweeps) -> Samples:
    """Both directions of every route, with each pair that might have been served."""
    steps, best, best_db = sweeps.steps(), sweeps.best, sweeps.best_db
    first, last = sweeps.around(sweeps.usable)
    row, after = np.r_[steps, steps + 1], np.r_[steps + 1, steps]
    top = np.asarray(sweeps.data.top)[row, :MOST_SERVABLE]
    servable = best_db[row, None] - sweeps.power_db(row[:, None], top) <= SERVABLE_DB
    at, rank = np.nonzero(servable)
    row, after, pair, weight = row[at], after[at], top[at, rank], 1 / servable.sum(axis=1)[at]
    before = np.clip(2 * row - after, first[row], last[row])
    served_db, held_db = sweeps.power_db(row, pair), sweeps.power_db(after, pair)
    needed = np.where(best_db[after] - held_db <= GOOD_ENOUGH_DB, pair, best[after])
    one = Samples(
        turn=np.zeros_like(pair),
        pair=pair,
        power_db=served_db,
        change_db=served_db - best_db[before],
        needed=needed,
        weight=weight,
    )
    held = one._replace(turn=one.turn + 1, power_db=held_db, change_db=held_db - served_db)
    # By luck, round one may also have found the new best pair.
    moved = held._replace(
        pair=needed,
        power_db=best_db[after],
        change_db=best_db[after] - served_db,
        weight=weight * (needed != pair) / 4,
    )
    samples = jax.tree.map(lambda *x: np.concatenate(x), one, held, moved)
    kept = (samples.weight > 0) & np.isfinite(samples.change_db)
    return jax.tree.map(lambda x: x[kept], samples)


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Markov, History]:
    """Count over the training sweeps."""
    grid, (turn, pair, power_db, change_db, needed, weight) = sweeps.grid, _samples(sweeps)
    level_edges = np.quantile(power_db, LEVEL_QUANTILES)
    change_edges = np.quantile(change_db[turn == turn.max()], CHANGE_QUANTILES)
    level, change = np.searchsorted(level_edges, power_db), np.searchsorted(change_edges, change_db)
    changes, levels = len(change_edges) + 1, len(level_edges) + 1
    shape = 2, grid.pairs, changes + 1, levels + 1

    bins: list[tuple[Any, Any, Any]] = [(changes, levels, weight)]
    for shift, share in ((0, 1), (-1, SMOOTHING), (1, SMOOTHING)):
        beside = (change + shift).clip(0, changes - 1)
        bins += [(beside, level, share * weight), (beside, levels, share * weight)]
    context = np.concatenate([np.ravel_multi_index((turn, pair, c, x), shape) for c, x, _ in bins])
    seen = np.flatnonzero(np.bincount(context))
    row = np.full(shape, len(seen), "i4")
    row.ravel()[seen] = np.arange(len(seen))
    weights = np.concatenate([weight for *_, weight in bins])
    labels, counts = commonest(
        row.ravel()[context], np.tile(needed, len(bins)), len(seen) + 1, REPORTED, weights
    )

    offsets, context = grid.nearest_offsets(OFFSETS), turn * changes + change
    moved = grid.move(np.arange(grid.pairs)[:, None], offsets)[pair] == needed[:, None]
    moves = np.column_stack([np.bincount(context, weight * x, 2 * changes) for x in moved.T]) + 0.1
    moves /= 1 + np.bincount(context, weight, 2 * changes)[:, None]
    arrays = {
        "level_edges": level_edges,
        "change_edges": change_edges,
        "row": row,
        "labels": labels,
        "counts": counts,
        "moves": moves.reshape(2, changes, -1),
    }
    return Markov(**basics(sweeps), **jax.device_put(arrays)), {}
