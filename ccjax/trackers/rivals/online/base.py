"""What the rivals without a survey share: they learn which pairs a lost link is likely to need."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool

from ccjax.radio.beams import FAR, Grid
from ccjax.table.tally import Tally, scattered
from ccjax.trackers.contract import Knobs, Link, Tracker
from ccjax.trackers.rivals.neighbour import Neighbour
from ccjax.trackers.search import SIZES, Search

TALLY_SLOTS = 30_000.0  # over which the tally fades to 1 / e, as `adaptive`'s does
STEP_WEIGHT = 0.3  # in the tally, of a move along a path against a jump to another


class Site(NamedTuple):
    tally: Tally  # of the moves to each pair
    moves: Any = None  # what else a rival keeps


class Online(Tracker):
    """Its partial sweeps and background probes take the pairs in the order of its tally.

    It has no survey to show what noise looks like, so it never takes a sweep for an outage.
    """

    @classmethod
    def on(cls, grid: Grid) -> "Online":
        most = max(size for size in SIZES if size < grid.pairs)
        search = Search(order=jnp.arange(grid.pairs), outage_db=jnp.zeros(most + 1))
        return cls(grid=grid, outage_db=jnp.float32(0), search=search)

    def new_site(self) -> Site:
        return Site(tally=scattered(self.grid.pairs, self.grid.pairs))

    def at_site(self, site: Site) -> "Online":
        assert self.search is not None
        return self.replace(site=site, search=self.search.replace(order=site.tally.order))

    def end_slot(
        self, knobs: Knobs, link: Link, memory: Any, served: Bool[Array, ""]
    ) -> tuple[Any, Site]:
        steps = self.grid.distance(link.last_pair, link.pair)
        weight = jnp.where((steps > FAR) | (link.last_pair < 0), 1, STEP_WEIGHT * (steps > 0))
        tally = self.site.tally.raised(link.pair, served * weight, 1 - served / TALLY_SLOTS)
        return memory, self.site._replace(tally=tally)


class OnlineNeighbour(Online, Neighbour):
    """Neighbour search, which learns nothing else."""
