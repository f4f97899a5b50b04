"""The step around a tracker: rounds, sweeps, back-off in outage, and failed readings.

The closed loop, training and the exported bundle all run these three functions.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.indexing import get
from ccjax.trackers.contract import UNHEARD_DB, Knobs, Ladders, Link, Readings, Tracker

BACK_OFF: Ladders = {"patience": (64, 32, 16, 8, 4, 2, 1, 0)}
"""The longest pause, in slots, between sweeps that find only noise."""
LONGEST_HOLD = 8
HOLD_MARGIN_DB = 1.0
WAKE_DB = 2.0
PLAUSIBLE_DB = 300.0


class State(NamedTuple):
    """Everything that one link carries from round to round."""

    link: Link
    memory: Any
    sweep: Array  # the next probes are a full sweep
    probed: Array  # [width]: this slot's previous round
    blind: Array  # in this slot, the reading of the likeliest or the served pair failed
    held: Array  # slots in a row in which the last good pair was held
    noise_db: Array  # the strongest reading of the last sweep


class Probes(NamedTuple):
    """What to measure: `pair`, unless `sweep` asks for all."""

    pair: Array
    sweep: Array


def choose(condition: Array, yes: Any, no: Any) -> Any:
    """`where` over pytrees."""
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), yes, no)


def new_link() -> Link:
    """A link that has served nothing yet."""
    none, zero, unheard = jnp.int32(-1), jnp.int32(0), jnp.float32(UNHEARD_DB)
    return Link(
        none, unheard, none, unheard, none, jnp.float32(0), unheard, zero, zero, zero, zero, zero
    )


def start(tracker: Tracker, sweep: Any = False) -> State:
    """A new link. With `sweep` it opens with one, however the tracker would acquire."""
    link, probed = new_link(), jnp.full(tracker.width, -1, jnp.int32)
    opens = jnp.asarray(sweep) | tracker.acquires_by_sweep
    return State(link, tracker.start(), opens, probed, jnp.bool(False), jnp.int32(0), link.last_db)


def propose(
    tracker: Tracker, knobs: Knobs, state: State, position_m: Array
) -> tuple[State, Probes]:
    """The next probes. A first round is never empty, and a second repeats nothing."""
    link = state.link
    position_m = position_m if tracker.uses_position else jnp.zeros(2)
    memory, pair = tracker.propose(knobs, link, state.memory, position_m)
    pair = jnp.concatenate([pair.astype(jnp.int32), np.full(tracker.width - len(pair), -1, "i4")])
    pair = jnp.where((pair[:, None] == state.probed).any(axis=1), -1, pair)
    nothing = (link.round == 0) & (pair.max() < 0)
    pair = jnp.where(nothing & (jnp.arange(tracker.width) == 0), link.last_pair, pair)
    sweep = state.sweep | (nothing & (link.last_pair < 0))
    return state._replace(memory=memory), Probes(pair, sweep)


def readings(pair: Array, power_db: Array, swept: Array) -> Readings:
    """Readings in which every power that is not a plausible number counts as failed."""
    ok = (pair >= 0) & (jnp.abs(power_db) < PLAUSIBLE_DB)
    return Readings(pair, jnp.where(ok, power_db, UNHEARD_DB), ok, swept)


def no_readings(tracker: Tracker) -> Readings:
    """A round in which nothing was probed."""
    return readings(
        jnp.full(tracker.width, -1, jnp.int32), jnp.zeros(tracker.width), jnp.bool(False)
    )


def strongest(tracker: Tracker, seen: Readings) -> tuple[Array, Array]:
    """The strongest pair that can be served, which a wide one cannot, and its reading."""
    power_db = seen.power_db
    if tracker.uses_wide_beams:
        power_db = jnp.where(seen.pair < tracker.grid.pairs, power_db, UNHEARD_DB)
    return get(seen.pair, jnp.argmax(power_db)), power_db.max()


def hear(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> State:
    """Take a round or a sweep into the link."""
    link = state.link
    pair, power_db = strongest(tracker, seen)
    swept = seen.swept & seen.ok.any()
    dark = power_db - jnp.where(seen.ok, seen.power_db, power_db).min() < tracker.outage_db
    longer = jnp.minimum(jnp.maximum(2 * link.pause, 1), knobs["patience"].astype(jnp.int32))
    vital = (seen.pair == link.last_pair) | ((jnp.arange(tracker.width) == 0) & (link.round == 0))
    link = link._replace(
        pair=jnp.where(power_db > link.power_db, pair, link.pair),
        power_db=jnp.maximum(power_db, link.power_db),
        round=link.round + 1,
        age=jnp.where(swept, 0, link.age),
        pause=jnp.where(swept, jnp.where(dark, longer, 0), link.pause),
        peak_db=jnp.where(swept, power_db, link.peak_db),
    )
    return state._replace(
        link=link,
        probed=seen.pair,
        blind=~swept & (state.blind | (vital & (seen.pair >= 0) & ~seen.ok).any()),
        noise_db=jnp.where(swept, power_db, state.noise_db),
    )


def _close(knobs: Knobs, state: State, hold: Array) -> State:
    """End the slot, serving its strongest pair or holding the last good one."""
    link = state.link
    pair = jnp.where(hold, link.last_pair, link.pair)
    power_db = jnp.where(hold, link.last_db, link.power_db)
    link = link._replace(
        pair=pair,
        power_db=jnp.float32(UNHEARD_DB),
        last_pair=pair,
        last_db=power_db,
        earlier_pair=link.last_pair,
        change_db=jnp.where(link.last_pair < 0, 0, power_db - link.last_db),
        peak_db=jnp.maximum(power_db, link.peak_db - knobs.get("fade_db", 0.5)),
        slot=link.slot + 1,
        round=jnp.int32(0),
        dwell=jnp.where(pair == link.last_pair, link.dwell + 1, 0),
        age=link.age + 1,
    )
    return state._replace(
        link=link,
        probed=jnp.full_like(state.probed, -1),
        blind=jnp.bool(False),
        held=jnp.where(hold, state.held + 1, 0),
    )


def observe(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> tuple[State, Array]:
    """The new state, and whether the slot is over. If so, `link.last_pair` is served."""
    state = hear(tracker, knobs, state, seen)
    link = state.link
    memory, verdict = tracker.observe(knobs, link, state.memory, seen)
    # A weaker reading proves nothing while the pair that should have beaten it went unread.
    unsure = state.blind & (link.power_db < link.last_db - HOLD_MARGIN_DB)
    hold = (link.power_db <= UNHEARD_DB) | (unsure & (state.held < LONGEST_HOLD))
    rested = (link.age >= link.pause) | (link.power_db > state.noise_db + WAKE_DB)
    again = verdict.again & ~seen.swept & (link.round < knobs["max_rounds"])
    sweep = verdict.sweep & rested & ~hold & ~seen.swept & ~again
    over = ~again & ~(sweep & (knobs["max_rounds"] > 1))
    sweep |= over & (verdict.sweep_next | ((link.pair < 0) & tracker.acquires_by_sweep))
    state = state._replace(memory=None, sweep=sweep)
    return choose(over, _close(knobs, state, hold), state)._replace(memory=memory), over
