"""How each served slot adds to what the tracker knows of its site (Algorithm 1)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.environment import UNHEARD_DB
from ccjax.radio.beams import FAR
from ccjax.table import entries
from ccjax.table.table import Table
from ccjax.table.tally import Means
from ccjax.trackers import reference
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import Memory
from ccjax.trackers.adaptive.site import (
    TRAIT_SPANS,
    Field,
    Site,
    Trait,
    at_pair,
    chart_point,
    reference_db,
)
from ccjax.trackers.contract import Link

ENTRY_VISITS = 4000.0  # slots served at a place, over which its entries fade to 1 / e
TALLY_SLOTS = 30_000.0  # the same for the site's tally, counted in all slots
NOVELTY_KEPT = 0.98  # of the tally, at each jump to a pair that it hardly knows
NOVEL_UNDER = 0.3  # the weight of such a pair
RUNNER_DB = 9.0  # another path that reads this near the served one is worth an entry
CLEAR_WIN_DB = 1.5  # a move that gains less may be noise, and counts for less
LATE_DB = 3.0  # a jump that gains this much on the previous slot was overdue
PAIR_SPAN = 200.0  # readings that a pair's own means rest on
WINDOW_SPAN = 1000.0  # and those of an offset from the served pair
DARK_WEIGHT = 0.05  # of a slot in outage, since a fall in the meter's gain may look like one
SIDE_WEIGHT = 0.3  # of a runner-up in the table, and of a small move in the tally, against a jump


class _Move(NamedTuple):
    """What a slot did, weighted by the trust that it had coverage."""

    moved: Float[Array, ""]
    win: Float[Array, ""]  # the same, and less if the gain may have been noise
    jumped: Bool[Array, ""]  # to another path
    held: Bool[Array, ""]  # the table had this move already
    rivalry: Float[Array, ""]  # the strength of the runner-up


def _fields(field: Field, weight: Float[Array, ""], gain_db: Float[Array, ""]) -> Float[Array, "5"]:
    units = np.eye(len(Field), dtype="f4")
    return weight * (units[field] + gain_db.clip(-30, 30) * units[Field.GAIN_DB])


def _updated_table(
    layout: Layout,
    table: Table,
    link: Link,
    memory: Memory,
    point: Float[Array, " learnt"],
    trust: Float[Array, ""],
    win: Float[Array, ""],
    gain_db: Float[Array, ""],
) -> tuple[Table, Bool[Array, ""]]:
    """The table after a slot, and whether it already held the slot's move."""
    left = chart_point(layout, memory.anchor, memory.slot.point)
    begin, chain = entries.chain_at(table, left)
    here, win = at_pair(chain, left), win * (memory.anchor >= 0)
    held = (here & (chain.labels == link.pair)).any()
    kept = 1 - here * trust / ENTRY_VISITS
    chain = chain._replace(weights=kept * chain.weights, values=kept * chain.values)
    chain = entries.added(chain, here, left, link.pair, win, _fields(Field.MOVED_TO, win, gain_db))
    tried = at_pair(chain, left) & (get(memory.trail.read_in, chain.labels + 1) == link.slot)
    tries = np.eye(len(Field), dtype="f4")[Field.TRIED, :, None] * tried * trust
    first, revised = begin, chain._replace(values=chain.values + tries)

    # Both chains are read before either is written, so that the step in C can write in place.
    reached = chart_point(layout, link.pair, point)
    begin, chain = entries.chain_at(table, reached)
    chain = choose(begin == first, revised, chain)
    runner, under_db = memory.slot.runner, memory.slot.runner_db - link.power_db
    peaked = SIDE_WEIGHT * trust * (under_db > -RUNNER_DB) * (runner != memory.anchor)
    for label, field, weight, by_db in (
        (memory.anchor, Field.CAME_FROM, win, -gain_db),
        (runner, Field.PEAKED, peaked, under_db),
    ):
        values = _fields(field, weight, by_db)
        chain = entries.added(chain, at_pair(chain, reached), reached, label, weight, values)
    return entries.rewritten(entries.rewritten(table, first, revised), begin, chain), held


def _updated_reference(
    site: Site, link: Link, served: Bool[Array, ""], trust: Float[Array, ""]
) -> Site:
    """Follow a step in the meter's gain, so that it does not cost all that has been learnt."""
    now_db, pair = reference_db(site, link), link.pair.clip(0)
    known = get(site.level_db.weight, pair) > 2
    usual_db = jnp.where(known, get(site.level_db.mean, pair), site.traits.mean[Trait.LEVEL_DB])
    off_db = (link.power_db - now_db - usual_db).clip(-40, 40)
    begun = site.reference._replace(level=site.reference.level._replace(mean=now_db))
    weight = trust + DARK_WEIGHT * (1 - trust)
    after = reference.updated(begun, off_db, weight, reference.LEAST_STEP_DB)
    return site._replace(reference=choose(served, after, site.reference))


def _updated_traits(
    site: Site,
    link: Link,
    memory: Memory,
    move: _Move,
    served: Bool[Array, ""],
    trust: Float[Array, ""],
) -> Means:
    moved, win, jumped, held, rivalry = move
    slot, swept = memory.slot, trust * (link.age == 0)
    level_db = link.power_db - site.reference_db
    rough_db = jnp.abs(link.power_db - link.last_db - link.change_db).clip(max=4) / 2
    traits = {
        Trait.OUTAGE: (1 - trust, served),
        Trait.STEPS: (moved * ~jumped, trust),
        Trait.JUMPS: (moved * jumped, trust),
        Trait.NOVELTY: (~held, win * jumped),
        Trait.ROUGHNESS_DB: (rough_db, (trust - moved) * (link.dwell > 0)),
        Trait.LATE_JUMPS: (jumped & (link.power_db > link.last_db + LATE_DB), trust),
        Trait.SWEEP_WINS: (
            jumped & (link.power_db > slot.before_sweep_db + CLEAR_WIN_DB),
            swept * (slot.before_sweep_db > UNHEARD_DB),
        ),
        Trait.RIVALRY: (rivalry, swept),
        Trait.BACKGROUND_DB: (
            slot.background.mean - site.reference_db,
            served * slot.background.weight.clip(max=2),
        ),
        Trait.LEVEL_DB: (level_db, trust),
        Trait.AGE: (1.0, served),
    }
    values, weights = jnp.array([traits[trait] for trait in Trait], jnp.float32).T
    return site.traits.updated(values, weights, TRAIT_SPANS)


def after_slot(
    layout: Layout,
    site: Site,
    link: Link,
    memory: Memory,
    point: Float[Array, " learnt"],
    served: Bool[Array, ""],
    trust: Float[Array, ""],
) -> Site:
    """Learn from a slot that was `served`, as far as it can be trusted to have had coverage."""
    site = _updated_reference(site, link, served, trust)
    anchor, trail, level_db = memory.anchor, memory.trail, link.power_db - site.reference_db
    compared = get(trail.read_in, anchor + 1) == link.slot
    gain_db = link.power_db - jnp.where(compared, get(trail.power_db, anchor + 1), link.last_db)
    moved = trust * (link.pair != anchor)
    win = moved * (gain_db / CLEAR_WIN_DB).clip(0.25, 1)
    jumped = layout.distance(anchor, link.pair) > FAR
    table, held = _updated_table(layout, site.table, link, memory, point, trust, win, gain_db)

    novel = jumped & (get(site.tally.weights, link.pair.clip(0)) < NOVEL_UNDER)
    kept = (1 - trust / TALLY_SLOTS) * (1 - (1 - NOVELTY_KEPT) * win * novel)
    tally = site.tally.raised(
        link.pair, win * jnp.where(jumped | (anchor < 0), 1, SIDE_WEIGHT), kept
    )
    slot, swept = memory.slot, trust * (link.age == 0)
    rivalry = (slot.runner >= 0) * get(trail.strength, slot.runner + 1).clip(max=1)
    tally = tally.raised(slot.runner, 0.5 * swept * rivalry**2, 1.0)
    move = _Move(moved=moved, win=win, jumped=jumped, held=held, rivalry=rivalry)
    pair = np.arange(layout.places, dtype="i4")
    tried = (trail.read_in[1:] == link.slot) & (pair != anchor)
    # Powers at each offset are taken from the served pair, and wins from the one that it left.
    window = get(layout.window, jnp.stack([anchor, link.pair]) + 1)
    by_offset = (
        window[0] == link.pair,
        (get(trail.power_db, window[1] + 1) - link.power_db).clip(-30),
    )

    return site._replace(
        table=table,
        tally=tally,
        level_db=site.level_db.updated(level_db, trust * (pair == link.pair), PAIR_SPAN),
        success=site.success.updated(pair == link.pair, trust * tried, PAIR_SPAN),
        window=site.window.updated(
            jnp.stack(by_offset), trust * (get(trail.read_in, window + 1) == link.slot), WINDOW_SPAN
        ),
        traits=_updated_traits(site, link, memory, move, served, trust),
    )
