"""What the tracker remembers of one link."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax.base.indexing import put
from ccjax.base.trees import choose
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.radio.beams import FAR
from ccjax.table.tally import Means, means
from ccjax.trackers import audit
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.network import CHART_AXES, HIDDEN, SWEEP_SIZES, Judgement
from ccjax.trackers.contract import Link

LONG_AGO = -(2**20)  # the slot of what never happened; its age stays exact in float32
BACKGROUND_READINGS = 30.0  # that the link's background level rests on
PEAK_SCALE_DB = 8.0  # a reading this far under the strongest has a strength of 1 / e
LINK_LOSS_KEPT = 0.9  # a slot, so that s remembers about ten
HEADING_KEPT = 0.5  # of the heading at each small move
STRONG_RUNNER_DB = 12.0  # another path that reads this near the served one is worth following
LEADING = 8  # of the likeliest candidates that a round left out head each partial sweep


class Trail(NamedTuple):
    """The latest of each pair, at pair + 1. The first place takes failed readings."""

    power_db: Float[Array, " pair_or_none"]
    strength: Float[Array, " pair_or_none"]  # of that reading against its slot's strongest, 0 to 1
    read_in: Int[Array, " pair_or_none"]
    served_in: Int[Array, " pair_or_none"]


class Slot(NamedTuple):
    """What the present slot has found so far."""

    point: Float[Array, " axis"]  # the learnt axes of the chart after its first round
    strongest_db: Float[Array, ""]  # up to the previous round
    before_sweep_db: Float[Array, ""]  # the same before its sweep
    runner: Int[Array, ""]  # the strongest pair on another path than the strongest of all
    runner_db: Float[Array, ""]
    background: Means  # of its probes on other paths, which are mostly noise
    swept: Float[Array, ""]  # the pairs of its sweep, or 0
    audited: Bool[Array, ""]  # that sweep was an audit
    before_sweep: Float[Array, ""]  # the log-odds of a miss just before it


class Memory(NamedTuple):
    """It is cleared when a new link begins."""

    state: Float[Array, " hidden"]  # h
    context: Float[Array, " axis"]  # the part of the chart point that is not learnt
    judgement: Judgement
    trail: Trail
    slot: Slot
    anchor: Int[Array, ""]  # the last pair that was served with coverage
    others: Int[Array, "2"]  # the pair that it last jumped from, and the last strong runner-up
    heading: Float[Array, "4"]  # the fading sum of the link's small moves
    background: Means
    link_loss: Float[Array, ""]  # s: the fading sum of the chance that a far pair is better
    outlook: Float[Array, " outlook"]  # how the last round's chances were shared out
    leading: Int[Array, " leading"]  # the likeliest candidates that the last round left out
    sweep_size: Float[Array, ""]  # of the sweep that has been asked for
    named: Int[Array, " named"]  # its pairs, if it is partial
    auditing: Bool[Array, ""]  # and whether it is an audit
    watch: audit.Watch


def new_slot() -> Slot:
    unheard = jnp.float32(UNHEARD_DB)
    return Slot(
        point=jnp.zeros(CHART_AXES),
        strongest_db=unheard,
        before_sweep_db=unheard,
        runner=jnp.int32(-1),
        runner_db=unheard,
        background=means(0.0),
        swept=jnp.float32(0),
        audited=jnp.bool(False),
        before_sweep=jnp.float32(0),
    )


def new_memory(layout: Layout) -> Memory:
    zeros, never = jnp.zeros(layout.places + 1), jnp.full(layout.places + 1, LONG_AGO, jnp.int32)
    return Memory(
        state=jnp.zeros(HIDDEN),
        context=jnp.zeros(CHART_AXES),
        judgement=Judgement.unknown(),
        trail=Trail(power_db=zeros, strength=zeros, read_in=never, served_in=never),
        slot=new_slot(),
        anchor=jnp.int32(-1),
        others=jnp.full(2, -1, jnp.int32),
        heading=jnp.zeros(4),
        background=means(0.0),
        link_loss=jnp.float32(0),
        outlook=jnp.zeros(6),
        leading=jnp.full(LEADING, -1, jnp.int32),
        sweep_size=jnp.float32(layout.pairs),
        named=jnp.full(min(SWEEP_SIZES[-1], layout.places), -1, jnp.int32),
        auditing=jnp.bool(False),
        watch=audit.new_watch(),
    )


def _trail(layout: Layout, link: Link, memory: Memory, seen: Readings) -> Trail:
    """A pair that a sweep read and did not report is taken to be as weak as any that it did."""
    trail, at = memory.trail, jnp.where(seen.ok, seen.pair + 1, 0)
    pair = np.arange(-1, layout.places, dtype="i4")
    read = put(jnp.zeros(layout.places + 1, bool), memory.named + 1, True)
    read = (read | (memory.sweep_size >= layout.pairs)) & seen.swept & seen.ok.any()
    read = put(read, at, True) & (pair >= 0) & (pair < layout.pairs)
    weakest_db = jnp.where(seen.ok, seen.power_db, link.power_db).min()
    power_db = put(jnp.full(layout.places + 1, weakest_db), at, seen.power_db)
    strength = jnp.exp((seen.power_db - link.power_db) / PEAK_SCALE_DB)
    strength = put(jnp.zeros(layout.places + 1), at, strength)
    return trail._replace(
        power_db=jnp.where(read, power_db, trail.power_db),
        strength=jnp.where(read, strength, trail.strength),
        read_in=jnp.where(read, link.slot, trail.read_in),
    )


def with_readings(layout: Layout, link: Link, memory: Memory, seen: Readings) -> Memory:
    """Take a round into the trail and the slot. `link` has already taken it in."""
    trail, slot = _trail(layout, link, memory, seen), memory.slot
    pair = jnp.concatenate([seen.pair, slot.runner[None]])
    far = layout.distance(link.pair, pair) > FAR
    far_db = jnp.where(far, jnp.concatenate([seen.power_db, slot.runner_db[None]]), UNHEARD_DB)
    # A sweep reports only its strongest readings, which say nothing of the background.
    faint = far[:-1] & seen.ok & ~seen.swept
    count = faint.sum(dtype=np.float32)
    faint_db = (faint * seen.power_db).sum() / count.clip(1)
    slot = slot._replace(
        runner=jnp.where(far.any(), pair[far_db.argmax()], -1),
        runner_db=far_db.max(),
        before_sweep_db=slot.strongest_db,
        swept=seen.swept * memory.sweep_size,
        background=slot.background.updated(faint_db, count.clip(max=2), np.inf),
    )
    background = memory.background.updated(faint_db, count.clip(max=2), BACKGROUND_READINGS)
    return memory._replace(trail=trail, slot=slot, background=background)


def after_serving(layout: Layout, link: Link, memory: Memory, far: Float[Array, ""]) -> Memory:
    """End a slot in which a far pair was better with the chance `far`."""
    trail, slot, covered = memory.trail, memory.slot, memory.judgement.outage < 0
    move = layout.offset(memory.anchor, link.pair)
    length = jnp.abs(move).sum()
    turned = jnp.where(length > FAR, 0, move) + HEADING_KEPT * memory.heading
    noted = covered & jnp.stack([length > FAR, slot.runner_db > link.power_db - STRONG_RUNNER_DB])
    apart = layout.distance(link.pair, memory.watch.places) > FAR
    watch = audit.watched_slot(memory.watch, link.slot, link.pair, apart)
    return memory._replace(
        trail=trail._replace(served_in=put(trail.served_in, covered * (link.pair + 1), link.slot)),
        others=jnp.where(noted, jnp.stack([memory.anchor, slot.runner]), memory.others),
        anchor=jnp.where(covered, link.pair, memory.anchor),
        heading=jnp.where(covered & (length > 0), turned, memory.heading),
        link_loss=LINK_LOSS_KEPT * memory.link_loss + far,
        watch=choose(covered, watch, memory.watch),
    )
