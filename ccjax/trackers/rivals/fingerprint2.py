"""The strong position-aided rival: a smoothed position, two rounds, and votes that the readings
reweight."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy.spatial import KDTree

from ccjax.base.trees import choose
from ccjax.settings import TOLERANCE_DB, Settings
from ccjax.survey.sweeps import MISSING, STEP_DB, Sweeps
from ccjax.trackers.contract import (
    RECOVERY,
    UNHEARD_DB,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
    basics,
    recovery_due,
)
from ccjax.trackers.rivals.position import Raster, rasterise, surveyed
from ccjax.trackers.votes import CHANCES, likeliest, likely_pairs, total_weight
from ccjax.training import History

VOTERS = 96  # fingerprints near each raster cell; enough to cover a position error of metres
MOST_PRINTS = 40_000  # bounds the model at about 50 MB
COMPARED = 4  # of a round's readings, the strongest; weaker ones are mostly noise


class Memory(NamedTuple):
    position_m: Float[Array, "2"]
    velocity_m: Float[Array, "2"]  # a slot
    gain_db: Float[Array, ""]  # of this device over the survey's
    voters: Int[Array, " voter"]
    weight: Float[Array, " voter"]


class Fingerprint2(Tracker):
    """The training slots nearest the position vote for their best pair.

    Round one weighs them by their distance, and by whether the slot before or after them had the
    pair and power just served. Round two weighs them by how well they match round one.
    """

    raster: Raster
    nearest: Int[Array, "raster_row voter"]
    position_m: Float[Array, "print 2"]
    best: Int[Array, " print"]
    prints: Int[Array, "print known_or_not"]  # readings of the likely pairs
    known_as: Int[Array, " pair"]
    beside: Int[Array, "print 3"]  # the best pair in the slot before, its own, and the slot after

    uses_position: ClassVar[bool] = True
    acquires_by_sweep: ClassVar[bool] = False

    def ladders(self) -> Ladders:
        return RECOVERY | {
            "first": CHANCES,
            "second": CHANCES,
            "trust": (0.15, 0.25, 0.35, 0.5, 0.7, 1),
            "spread_m": (0.25, 0.5, 1, 1.5, 2.5, 4),
            "match_db": (0.5, 1, 1.5, 2, 3, 5),
        }

    def start(self) -> Memory:
        return Memory(
            position_m=jnp.zeros(2),
            velocity_m=jnp.zeros(2),
            gain_db=jnp.float32(0),
            voters=self.nearest[0],
            weight=jnp.zeros(self.nearest.shape[1]),
        )

    def _print_db(
        self, voters: Int[Array, " voter"], pairs: Int[Array, " probe"]
    ) -> Float[Array, "voter probe"]:
        stored = self.prints[voters[:, None], self.known_as[pairs]]
        return jnp.where((stored == MISSING) | (pairs < 0), jnp.nan, stored * STEP_DB)

    def _moved(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> Memory:
        """An α–β filter on the position, whose first steps are a least-squares line."""
        n = link.slot + 1
        alpha = jnp.maximum(knobs["trust"], 2 * (2 * n - 1) / (n * (n + 1)))
        miss = position_m - memory.position_m - memory.velocity_m
        position_m = memory.position_m + memory.velocity_m + alpha * miss
        velocity_m = memory.velocity_m + jnp.minimum(alpha**2 / (2 - alpha), 0.3) * miss * (n > 1)
        voters = self.nearest[self.raster.at(position_m)]
        squared = ((self.position_m[voters] - position_m) ** 2).sum(axis=1) / knobs["spread_m"] ** 2
        follows = 0.1 + (self.beside[voters] == link.last_pair).any(axis=1)
        weight = follows / (1 + squared / 6) ** 4
        return memory._replace(
            position_m=position_m,
            velocity_m=velocity_m,
            voters=voters,
            weight=weight / weight.sum(),
        )

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        opening = link.round == 0
        memory = choose(opening, self._moved(knobs, link, memory, position_m), memory)
        best = self.best[memory.voters]
        power_db = self._print_db(memory.voters, link.pair[None])[:, 0]
        best_db = self.prints[memory.voters, self.known_as[best]] * STEP_DB
        gains = opening | ~(best_db - power_db < TOLERANCE_DB / 2)
        around = self.grid.move(link.pair, self.grid.nearest_offsets(9))
        fell = jnp.clip((link.last_db - link.power_db) / 100, 0, 0.05) * ~opening
        chance = total_weight(self.grid.pairs, (best, memory.weight * gains), (around, fell + 2e-4))
        threshold = jnp.where(opening, knobs["first"], knobs["second"])
        return memory, likeliest(chance, threshold, self.width, at_least=opening)

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Any, Verdict]:
        power_db, top = jax.lax.top_k(seen.power_db, COMPARED)
        pairs = jnp.where(power_db > UNHEARD_DB, seen.pair[top], -1)
        miss_db = power_db - memory.gain_db - self._print_db(memory.voters, pairs)
        error_db = knobs["match_db"] + (power_db[0] - power_db) / 4
        surprise = jnp.nan_to_num((miss_db / error_db) ** 2, nan=4.0)
        weight = memory.weight / ((1 + surprise / 3) ** 2).prod(axis=1).clip(max=1e20)
        weight /= weight.sum().clip(1e-30)
        learnt = (
            weight
            @ jnp.nan_to_num(miss_db[:, 0]).clip(-4, 4)
            * jnp.maximum(1 / (link.slot + 2), 0.04)
        )
        memory = memory._replace(weight=weight, gain_db=memory.gain_db + learnt * (link.round == 1))
        return memory, Verdict(again=True, sweep=recovery_due(knobs, link))


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Fingerprint2, History]:
    """Keep the training sweeps of the likely pairs, each less its route's gain offset."""
    rows, position = surveyed(sweeps)
    # One print for each small square and best pair stops a busy street from crowding out its sides.
    grain = max(sweeps.position_error_m / 8, 1e-3)
    keys = np.column_stack([np.floor(position / grain), sweeps.best[rows]])
    kept = np.random.default_rng(seed).permutation(np.unique(keys, axis=0, return_index=True)[1])
    rows, position = rows[kept[:MOST_PRINTS]], position[kept[:MOST_PRINTS]]
    tree, (known, known_as) = KDTree(position), likely_pairs(sweeps)
    best_db, route = sweeps.best_db[rows], sweeps.route[rows]
    local_db = np.median(best_db[tree.query(position, range(1, min(16, len(rows)) + 1))[1]], axis=1)
    offset_db = np.bincount(route, best_db - local_db)[route] / (np.bincount(route)[route] + 1)
    prints = np.asarray(sweeps.data.reading)[np.ix_(rows, known)]
    prints = np.where(
        prints == MISSING, prints, prints - (offset_db[:, None] / STEP_DB).astype("i2")
    )
    raster, centres = rasterise(position, 2 * sweeps.position_error_m + 1)
    nearest = tree.query(centres, range(1, min(VOTERS, len(rows)) + 1))[1].astype("i4")
    start, last = (bound[rows, None] for bound in sweeps.around(sweeps.usable))
    beside = sweeps.best[np.clip(rows[:, None] + [-1, 0, 1], start, last)]
    prints = np.pad(prints, ((0, 0), (0, 1)), constant_values=MISSING)
    arrays = {
        "nearest": nearest,
        "position_m": position,
        "best": sweeps.best[rows],
        "prints": prints,
        "known_as": known_as,
        "beside": beside,
    }
    return Fingerprint2(**basics(sweeps), raster=raster, **jax.device_put(arrays)), {}
