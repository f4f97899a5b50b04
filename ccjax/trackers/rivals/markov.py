"""Counts of the best pair, given a pair, its power and its change in power. No chart."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.settings import Settings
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
CHANGE_QUANTILES = (0.02, 0.06, 0.15, 0.3, 0.7)  # finer among falls, which announce a move
BINS = len(LEVEL_QUANTILES) + 1
OFFSETS = 25  # moves to the nearest pairs are counted wherever they happen


class Markov(Tracker):
    """Four counts, each backing off to the next: given (pair, change, level), given (pair,
    change), given the pair, and of the move to a neighbour given the change.

    Round one asks about the next slot, and round two about this one.
    """

    level_edges: Float[Array, " edge"]
    change_edges: Float[Array, " edge"]
    row: Int[Array, "2 pair bin_or_any bin_or_any"]  # of the counts, by round, change and level
    labels: Int[Array, "context label"]
    counts: Float[Array, "context label"]
    moves: Float[Array, "2 bin offset"]  # chances, by round and change

    def ladders(self) -> Ladders:
        second = (2, *CHANCES)
        return RECOVERY | {
            "first": CHANCES,
            "second": second,
            "prior": (1, 2, 4, 8, 16, 32, 64, 256),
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
        for row in (rows[change, level], rows[change, BINS], rows[BINS, BINS]):
            total = self.counts[row].sum() + knobs["prior"]
            weighted.append((self.labels[row], left * self.counts[row] / total))
            left *= knobs["prior"] / total
        around = self.grid.move(link.pair, self.grid.nearest_offsets(OFFSETS))
        chance = total_weight(self.grid.pairs, *weighted, (around, left * self.moves[turn, change]))
        threshold = jnp.where(turn == 0, knobs["first"], knobs["second"])
        return memory, likeliest(chance, threshold, self.width, at_least=1 - turn)

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        return memory, Verdict(again=knobs["second"] < 1, sweep=recovery_due(knobs, link))


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Markov, History]:
    """Count over the training sweeps, as if the best pair had always been served."""
    grid, rows, best, best_db = sweeps.grid, sweeps.steps(), sweeps.best, sweeps.best_db
    change_db = np.zeros(len(best))
    change_db[rows + 1] = best_db[rows + 1] - best_db[rows]
    # After round one, the strongest pair is the one served before or, by luck, the new best.
    held_db = sweeps.power_db(rows + 1, best[rows])
    known, moved = rows[~np.isnan(held_db)], rows[best[rows] != best[rows + 1]]
    held_db = held_db[~np.isnan(held_db)]
    turn = np.repeat([0, 1], [len(rows), len(known) + len(moved)])
    pair = np.r_[best[rows], best[known], best[moved + 1]]
    power = np.r_[best_db[rows], held_db, best_db[moved + 1]]
    change = np.r_[change_db[rows], held_db - best_db[known], change_db[moved + 1]]
    label = best[np.r_[rows, known, moved] + 1]
    weight = np.r_[np.ones(len(rows) + len(known)), np.full(len(moved), 0.5)]

    level_edges = np.quantile(best_db[rows], LEVEL_QUANTILES)
    change_edges = np.quantile(held_db - best_db[known], CHANGE_QUANTILES)
    level, change = np.searchsorted(level_edges, power), np.searchsorted(change_edges, change)
    shape = 2, grid.pairs, BINS + 1, BINS + 1
    backoffs = (change, level), (change, BINS), (BINS, BINS)
    context = np.concatenate([np.ravel_multi_index((turn, pair, *b), shape) for b in backoffs])
    seen, context = np.unique(context, return_inverse=True)
    labels, counts = commonest(
        context, np.tile(label, 3), len(seen) + 1, REPORTED, np.tile(weight, 3)
    )
    row = np.full(shape, len(seen), "i4")
    row.ravel()[seen] = np.arange(len(seen))

    offsets = grid.nearest_offsets(OFFSETS)
    moves, totals = np.full((2, BINS, len(offsets)), 0.1), np.ones((2, BINS, 1))
    np.add.at(moves, (turn, change), grid.move(pair[:, None], offsets) == label[:, None])
    np.add.at(totals, (turn, change), 1)
    arrays = {
        "level_edges": level_edges,
        "change_edges": change_edges,
        "row": row,
        "labels": labels,
        "counts": counts,
        "moves": moves / totals,
    }
    return Markov(**basics(sweeps), **jax.device_put(arrays)), {}
