"""All that the tracker knows of its site. It is bounded, and made of `ccjax.table`'s parts."""

from enum import IntEnum
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.table import entries
from ccjax.table.table import Table
from ccjax.table.tally import Means, Tally, means, scattered
from ccjax.trackers.adaptive.layout import WINDOW, Layout
from ccjax.trackers.adaptive.network import CHART_AXES
from ccjax.trackers.audit import Audit, new_audit
from ccjax.trackers.contract import Link
from ccjax.trackers.reference import DRIFT_SLOTS, LEVEL_SLOTS, Reference, new_reference

DELTA = 1.1  # beams: a lookup finds the entries of a pair and of those beside it
LEARNT_SCALE = 0.02  # beams for a unit of a learnt axis, so that those rank more than they exclude
CHAIN = 64  # places in each bucket; a cell of four or so pairs seldom has more that matter
PAIRS_A_BUCKET = 4
BUCKETS = 32, 512  # at least and at most


class Field(IntEnum):
    """The sums that an entry keeps. Its label is a pair, and its place a served pair's."""

    MOVED_TO = 0  # the link went from here to that pair
    CAME_FROM = 1
    PEAKED = 2  # that pair read nearly as well, on another path
    TRIED = 3
    GAIN_DB = 4  # of that pair over this one, summed with the entry's weight


class Trait(IntEnum):
    """The means that are kept of the whole site."""

    OUTAGE = 0
    STEPS = 1  # a slot: moves along a path
    JUMPS = 2  # and to another path
    NOVELTY = 3  # the share of jumps that the table did not hold
    ROUGHNESS_DB = 4  # of a held pair's power from slot to slot
    LATE_JUMPS = 5  # a slot: those that found more power than before, and so had been missed
    SWEEP_WINS = 6  # the share of sweeps that found a better path
    RIVALRY = 7  # the strength of the second path in a sweep
    BACKGROUND_DB = 8
    LEVEL_DB = 9  # the usual served power
    AGE = 10  # its weight counts the slots served


TRAITS = {
    Trait.OUTAGE: (0.0, 2000),
    Trait.STEPS: (0.2, 1000),
    Trait.JUMPS: (0.05, 1000),
    Trait.NOVELTY: (1.0, 30),
    Trait.ROUGHNESS_DB: (0.6, 500),
    Trait.LATE_JUMPS: (0.02, 1500),
    Trait.SWEEP_WINS: (0.2, 60),
    Trait.RIVALRY: (0.3, 60),
    Trait.BACKGROUND_DB: (-20.0, 300),
    Trait.LEVEL_DB: (0.0, 1000),
    Trait.AGE: (1.0, 100_000),
}
"""What each is taken to be at a new site, and the weight that its mean rests on."""
TRAIT_PRIORS, TRAIT_SPANS = np.array([TRAITS[trait] for trait in Trait], "f4").T


class Site(NamedTuple):
    """Powers are kept against `reference_db`, which the first reading sets."""

    table: Table
    tally: Tally  # of the moves to each pair
    level_db: Means  # of each pair when it is served
    success: Means  # of each pair: the share of its probes that won
    window: Means  # [2, window]: at each offset from the served pair, that share and the power
    traits: Means
    reference: Reference
    audit: Audit

    @property
    def reference_db(self) -> Float[Array, ""]:
        return self.reference.level.mean


def new_site(layout: Layout, pairs: int) -> Site:
    buckets = int(np.clip(layout.places // PAIRS_A_BUCKET, *BUCKETS))
    by_offset = np.stack([0.3 / (1 + np.arange(WINDOW)), np.full(WINDOW, -6.0)])
    return Site(
        table=entries.with_fields(2 + CHART_AXES, 2, len(Field), DELTA, buckets, CHAIN),
        tally=scattered(pairs, layout.places),
        level_db=means(np.zeros(layout.places)),
        success=means(np.zeros(layout.places)),
        window=means(by_offset, weight=2.0),
        traits=means(TRAIT_PRIORS, weight=1.0),
        reference=new_reference(LEVEL_SLOTS, DRIFT_SLOTS),
        audit=new_audit(),
    )


def reference_db(site: Site, link: Link) -> Float[Array, ""]:
    """The site's power reference. Until a slot has been served, it is the present reading."""
    return jnp.where(site.traits.weight[Trait.AGE] > 1, site.reference_db, link.power_db)


def chart_point(
    layout: Layout, pair: Int[Array, ""], learnt: Float[Array, " learnt"]
) -> Float[Array, " axis"]:
    return jnp.concatenate([get(layout.place, pair + 1), LEARNT_SCALE * learnt])


def at_pair(found: entries.Entries, point: Float[Array, " axis"]) -> Bool[Array, " entry"]:
    """Which entries were made at the same pair as a chart point."""
    return (jnp.abs(found.points[:2] - point[:2, None]).sum(axis=0) < 0.5) & (found.labels >= 0)
