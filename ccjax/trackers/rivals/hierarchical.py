"""Hierarchical search: wide beams in round one, the narrow beams of the best in round two."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.errors import NotApplicable
from ccjax.settings import Settings
from ccjax.survey.sweeps import REPORTED, Sweeps
from ccjax.trackers.contract import (
    RECOVERY,
    SECOND_LOOK,
    UNHEARD_DB,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
    basics,
    second_look,
)
from ccjax.trackers.votes import COUNTS, first
from ccjax.training import History

MOST_SECTORS = 3  # wide beams overlap, so the best narrow one may lie in a runner-up


class Memory(NamedTuple):
    searching: Bool[Array, ""]  # this slot opens with the wide beams
    due: Bool[Array, ""]  # the next one does
    since: Int[Array, ""]  # slots since the last search
    sectors: Int[Array, " sector"]  # the strongest wide pairs


class Hierarchical(Tracker):
    """Between searches it follows the beam locally. With one round a slot, a search takes two."""

    uses_wide_beams: ClassVar[bool] = True

    @property
    def width(self) -> int:  # type: ignore[override]
        wide = self.grid.sectors.pairs + REPORTED
        return max(wide, MOST_SECTORS * int(self.grid.sector.prod()) + REPORTED)

    def ladders(self) -> Ladders:
        search = {"search_db": RECOVERY["drop_db"], "search_period": RECOVERY["period"]}
        return RECOVERY | SECOND_LOOK | search | {"first": COUNTS, "sectors": (1, 2, MOST_SECTORS)}

    def start(self) -> Memory:
        no = jnp.bool(False)
        return Memory(
            searching=no, due=no, since=jnp.int32(0), sectors=jnp.full(MOST_SECTORS, -1, jnp.int32)
        )

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        grid, opening = self.grid, link.round == 0
        narrowing = memory.sectors[0] >= 0
        searching = opening & memory.due & ~narrowing
        near = grid.move(link.pair, grid.nearest_offsets(REPORTED))
        near = first(near, jnp.where(opening, knobs["first"], jnp.maximum(knobs["first"], 9)))
        sectors = first(memory.sectors, knobs["sectors"])
        inside = np.indices(grid.sector.tolist()).reshape(4, -1).T
        narrow = grid.pair(grid.sectors.point(sectors)[:, None] * grid.sector + inside)
        narrow = jnp.where(sectors[:, None] >= 0, narrow, -1).ravel()
        narrow = jnp.where((narrow[:, None] == near).any(axis=1), -1, narrow)
        wide = jnp.where(searching, grid.pairs + jnp.arange(grid.sectors.pairs), -1)
        rest = (
            jnp.pad(p, (0, self.width - len(near) - len(p)), constant_values=-1)
            for p in (narrow, wide)
        )
        since = jnp.where(searching, 0, memory.since + opening)
        return memory._replace(searching=searching, since=since), jnp.concatenate(
            [near, jnp.maximum(*rest)]
        )

    def observe(
        self, knobs: Knobs, link: Link, memory: Memory, seen: Readings
    ) -> tuple[Any, Verdict]:
        wide_db = jnp.where(seen.pair >= self.grid.pairs, seen.power_db, UNHEARD_DB)
        level_db, top = jax.lax.top_k(wide_db, MOST_SECTORS)
        sectors = jnp.where(level_db > UNHEARD_DB, seen.pair[top] - self.grid.pairs, -1)
        dropped = link.power_db < link.last_db - knobs["search_db"]
        due = (dropped & ~seen.swept) | (memory.since + 1 >= knobs["search_period"])
        verdict = second_look(knobs, link)
        again = verdict.again | (sectors[0] >= 0) | (link.pair != link.last_pair)
        return memory._replace(due=due, sectors=sectors), verdict._replace(again=again)


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Hierarchical, History]:
    """There is nothing to learn, but wide beams can only be swept from paths."""
    if not sweeps.simulated:
        raise NotApplicable("hierarchical needs wide beams, and the survey holds no paths")
    return Hierarchical(**basics(sweeps)), {}
