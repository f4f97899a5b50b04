"""The one step around a tracker. It owns every decision about rounds, sweeps and failed readings.

Scoring, training and the exported bundle all run `start`, and then `propose` and `observe` in turn.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ccjax.base.indexing import get
from ccjax.base.trees import choose
from ccjax.environment import UNHEARD_DB, Probes, Readings
from ccjax.trackers.contract import NEVER, WAKE_DB, Knobs, Ladders, Link, Tracker, Verdict
from ccjax.trackers.reasons import Reason
from ccjax.trackers.search import RATES

BACK_OFF: Ladders = {"patience": (64, 32, 16, 8, 4, 2, 1, 0)}
"""The longest pause, in slots, between sweeps that find only noise."""
ESCALATION: Ladders = {"escalation": (64, 32, 16, 8, 4, 2, 1)}
"""How many partial sweeps in a row may find only noise, before a full one is made."""
USUAL_ESCALATION = 8  # where it is not tuned: outage then costs about three partial sweeps' worth
UNTUNED = {"escalation": USUAL_ESCALATION}
"""With these among its knobs, a setting for stretches shares its program with one for routes."""
LONGEST_HOLD = 8  # slots; after that, a pair that cannot be read is given up for one that can
HOLD_MARGIN_DB = 1.0  # a pair that reads this close to the held one is as good, and is served
LONGEST_WAIT = 64  # slots between sweeps while all readings fail; the wait doubles up to this
CLEAR = 1.25  # times the contrast that marks outage: hardly any sweep of noise has this much
FADE_DB = 0.5  # a slot: how fast `peak_db` fades, for a tracker without the knob `fade_db`


class Transition(IntEnum):
    """What follows a round. The first two keep the slot open, and the others end it."""

    SECOND_ROUND = 0
    SWEEP = 1
    SERVE = 2  # the strongest pair that the slot read
    SERVE_THEN_SWEEP = 3  # with one round a slot, the sweep has to take the next slot's
    HOLD = 4  # the readings failed, so the last good pair is served again


class State(NamedTuple):
    """Everything that is carried from round to round. All but `site` belongs to the link."""

    link: Link
    memory: Any
    site: Any
    sweep: Bool[Array, ""]  # a sweep comes next
    full: Bool[Array, ""]  # and it is of every pair
    named: Int[Array, ""]  # the pairs of the last sweep if it was partial, or 0
    partials: Int[Array, ""]  # partial sweeps so far
    fruitless: Int[Array, ""]  # how many of the latest ones found only noise
    probed: Int[Array, " width"]  # this slot's previous round
    blind: Bool[Array, ""]  # in this slot, the reading of the likeliest or the served pair failed
    held: Int[Array, ""]  # slots in a row in which the last good pair was held
    noise_db: Float[Array, ""]  # the strongest reading of the last sweep


class Info(NamedTuple):
    """What `observe` decided."""

    transition: Int[Array, ""]
    over: Bool[Array, ""]  # the slot has ended, and `link.last_pair` is served


def ladders(tracker: Tracker, outages: bool) -> Ladders:
    """A tracker's own knobs, and those of the step around it.

    `sweep_size` is the pairs of a sweep. `background` probes a slot go round the `rotation`
    likeliest pairs. Backing off is tuned only for routes that have `outages`.
    """
    shared: Ladders = dict(BACK_OFF) if outages else {"patience": (0,)}
    if search := tracker.search:
        shared |= {
            "sweep_size": (*search.sweep_sizes, NEVER),
            "background": RATES,
            "rotation": search.sizes,
        }
        shared |= ESCALATION if outages else {}
    return shared | tracker.ladders()


def new_link() -> Link:
    """A link that has served nothing yet."""
    none, zero, unheard = jnp.int32(-1), jnp.int32(0), jnp.float32(UNHEARD_DB)
    return Link(
        pair=none,
        power_db=unheard,
        last_pair=none,
        last_db=unheard,
        earlier_pair=none,
        change_db=jnp.float32(0),
        peak_db=unheard,
        slot=zero,
        round=zero,
        dwell=zero,
        age=zero,
        pause=zero,
        awaited=zero,
        floor_db=unheard,
    )


def start(tracker: Tracker, sweep: Bool[ArrayLike, ""] = False, site: Any = None) -> State:
    """A new link at a `site` that is known from earlier service, or else at a new one.

    With `sweep` it opens with a full one, however the tracker would acquire.
    """
    return State(
        link=new_link(),
        memory=tracker.start(),
        site=tracker.new_site() if site is None else site,
        sweep=jnp.asarray(sweep) | tracker.acquires_by_sweep,
        full=jnp.asarray(sweep),
        named=jnp.int32(0),
        partials=jnp.int32(0),
        fruitless=jnp.int32(0),
        probed=jnp.full(tracker.width, -1, jnp.int32),
        blind=jnp.bool(False),
        held=jnp.int32(0),
        noise_db=jnp.float32(UNHEARD_DB),
    )


def restart(
    tracker: Tracker, state: State, opens: Bool[Array, ""], sweep: Bool[ArrayLike, ""]
) -> State:
    """A new link at the same site if one `opens`, and otherwise the state as it is."""
    return choose(opens, start(tracker, sweep, state.site), state)


def _at_site(tracker: Tracker, knobs: Knobs, state: State) -> tuple[Tracker, Knobs]:
    tracker = tracker.at_site(state.site)
    return tracker, tracker.steered(knobs)


def _with_background(
    tracker: Tracker, knobs: Knobs, link: Link, pair: Int[Array, " width"]
) -> Int[Array, " width"]:
    """A first round with the slot's background probes in its last places, where those are free."""
    if tracker.search is None or "background" not in knobs:
        return pair
    extra = tracker.search.background(knobs["background"], knobs["rotation"], link.slot)
    extra = jnp.where((link.round > 0) | (extra[:, None] == pair).any(axis=1), -1, extra)
    last = pair[-len(extra) :]
    return jnp.concatenate([pair[: -len(extra)], jnp.where(last < 0, extra[::-1], last)])


def propose(
    tracker: Tracker, knobs: Knobs, state: State, position_m: Float[Array, "2"]
) -> tuple[State, Probes]:
    """The next probes. A first round is never empty, and a second repeats nothing."""
    (tracker, knobs), link = _at_site(tracker, knobs, state), state.link
    position_m = position_m if tracker.uses_position else jnp.zeros(2)
    memory, pair = tracker.propose(knobs, link, state.memory, position_m)
    pair = jnp.concatenate([pair.astype(jnp.int32), np.full(tracker.width - len(pair), -1, "i4")])
    pair = jnp.where((pair[:, None] == state.probed).any(axis=1), -1, pair)
    nothing = (link.round == 0) & (pair.max() < 0)
    pair = jnp.where(nothing & (jnp.arange(tracker.width) == 0), link.last_pair, pair)
    sweep = state.sweep | (nothing & (link.last_pair < 0))
    named = tracker.partial_sweep(knobs, link, memory, state.partials).astype(jnp.int32)
    full = state.full | (state.fruitless >= knobs.get("escalation", USUAL_ESCALATION))
    named = jnp.where(sweep & ~full, named, -1)
    count = (named >= 0).sum(dtype=jnp.int32)
    state = state._replace(
        link=link._replace(awaited=link.awaited + sweep),
        memory=memory,
        named=jnp.where(sweep, count, state.named),
        partials=state.partials + (count > 0),
    )
    return state, Probes(
        pair=_with_background(tracker, knobs, link, pair), sweep=sweep, named=named
    )


def sweep_reason(tracker: Tracker, knobs: Knobs, state: State) -> Int[Array, ""]:
    """The `Reason` for the sweep that comes next, if one does."""
    (tracker, knobs), link = _at_site(tracker, knobs, state), state.link
    own = tracker.sweep_reason(knobs, link, state.memory)
    return jnp.where(
        state.held > 0, Reason.FAILURES, jnp.where(link.last_pair < 0, Reason.ACQUIRING, own)
    ).astype(jnp.int32)


def strongest(tracker: Tracker, seen: Readings) -> tuple[Int[Array, ""], Float[Array, ""]]:
    """The strongest pair that can be served, which a wide one cannot, and its reading."""
    power_db = seen.power_db
    if tracker.uses_wide_beams:
        power_db = jnp.where(seen.pair < tracker.grid.pairs, power_db, UNHEARD_DB)
    return get(seen.pair, jnp.argmax(power_db)), power_db.max()


def hear(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> State:
    """Take a round or a sweep into the link. Each sweep that finds only noise doubles the pause."""
    link = state.link
    pair, power_db = strongest(tracker, seen)
    swept = seen.swept & seen.ok.any()
    contrast_db = power_db - jnp.where(seen.ok, seen.power_db, power_db).min()
    partial, peak_db, limit_db = state.named > 0, power_db, tracker.outage_db
    if tracker.search is not None:
        # A partial sweep may leave out the best pair that the slot's rounds found.
        peak_db = jnp.where(partial, jnp.maximum(power_db, link.power_db), power_db)
        of_part = tracker.search.contrast_db(seen, state.named, peak_db)
        contrast_db, limit_db = choose(partial, of_part, (contrast_db, limit_db))
    dark = contrast_db < limit_db
    floor_db = jnp.where(contrast_db < CLEAR * limit_db, peak_db, UNHEARD_DB)
    longer = jnp.minimum(jnp.maximum(2 * link.pause, 1), jnp.int32(knobs["patience"]))
    vital = (seen.pair == link.last_pair) | ((jnp.arange(tracker.width) == 0) & (link.round == 0))
    link = link._replace(
        pair=jnp.where(power_db > link.power_db, pair, link.pair),
        power_db=jnp.maximum(power_db, link.power_db),
        round=link.round + 1,
        age=jnp.where(swept, 0, link.age),
        pause=jnp.where(swept, jnp.where(dark, longer, 0), link.pause),
        peak_db=jnp.where(swept, peak_db, link.peak_db),
        awaited=jnp.maximum(link.awaited - seen.swept, 0),
        floor_db=jnp.where(swept, floor_db, link.floor_db),
    )
    return state._replace(
        link=link,
        fruitless=jnp.where(
            seen.swept, (state.fruitless + 1) * (partial & (dark | ~swept)), state.fruitless
        ),
        probed=seen.pair,
        blind=~swept & (state.blind | (vital & (seen.pair >= 0) & ~seen.ok).any()),
        noise_db=jnp.where(swept, peak_db, state.noise_db),
    )


def _readings_failed(state: State) -> Bool[Array, ""]:
    """Nothing was read, or only weaker pairs while the one that should beat them went unread."""
    link = state.link
    unsure = state.blind & (link.power_db < link.last_db - HOLD_MARGIN_DB)
    return (link.power_db <= UNHEARD_DB) | (unsure & (state.held < LONGEST_HOLD))


def _held_too_long(state: State) -> Bool[Array, ""]:
    """Readings have failed for 2, 4, 8… slots, so the held pair may simply be too weak to read."""
    held = state.held
    doubled = (held[None] == 2 ** np.arange(1, LONGEST_WAIT.bit_length(), dtype="i4")).any()
    return doubled | ((held > 0) & (held % LONGEST_WAIT == 0))


def _may_sweep(state: State) -> Bool[Array, ""]:
    """The pause of an outage has passed, or a probe has found a signal."""
    link = state.link
    return (link.age >= link.pause) | (link.power_db > state.noise_db + WAKE_DB)


def _transition(knobs: Knobs, state: State, verdict: Verdict, seen: Readings) -> Int[Array, ""]:
    """The first transition whose condition holds. A sweep is always the last of its slot."""
    round_left = ~seen.swept & (state.link.round < knobs["max_rounds"])
    sweep = jnp.where(knobs["max_rounds"] > 1, Transition.SWEEP, Transition.SERVE_THEN_SWEEP)
    by_priority = (
        (round_left & verdict.again, Transition.SECOND_ROUND),
        (_readings_failed(state), Transition.HOLD),
        (~seen.swept & _may_sweep(state) & verdict.sweep, sweep),
    )
    transition = jnp.int32(Transition.SERVE)
    for condition, then in reversed(by_priority):
        transition = jnp.where(condition, then, transition)
    return transition


def _served(knobs: Knobs, state: State, hold: Bool[Array, ""]) -> State:
    """Serve the slot's strongest pair, or `hold` the last good one."""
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
        peak_db=jnp.maximum(power_db, link.peak_db - knobs.get("fade_db", FADE_DB)),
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


def learn(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> State:
    """The part of `observe` that is needed after a sweep. It changes the site alone."""
    if state.site is None:
        return state
    tracker, knobs = _at_site(tracker, knobs, state)
    site = tracker.learn(hear(tracker, knobs, state, seen).link, state.memory, seen)
    return state._replace(site=choose(seen.swept, site, state.site))


def decide(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> tuple[State, Info]:
    """The part of `observe` that every round needs."""
    tracker, knobs = _at_site(tracker, knobs, state)
    state = hear(tracker, knobs, state, seen)
    memory, verdict = tracker.observe(knobs, state.link, state.memory, seen)
    transition = _transition(knobs, state, verdict, seen)
    over = transition >= Transition.SERVE
    granted = (transition == Transition.SWEEP) | (transition == Transition.SERVE_THEN_SWEEP)
    acquiring = (state.link.pair < 0) & tracker.acquires_by_sweep
    searching = (transition == Transition.HOLD) & _held_too_long(state)
    # A sweep whose report is still on its way is not repeated, unless the tracker insists.
    sweep = (granted | searching | (over & acquiring)) & (state.link.awaited == 0)
    full = over & verdict.sweep_next
    state = state._replace(memory=memory, sweep=sweep | full, full=full)
    return state, Info(transition=transition, over=over)


def plan_sweep(tracker: Tracker, knobs: Knobs, state: State) -> State:
    """The part of `observe` that is needed when a sweep comes next."""
    tracker, knobs = _at_site(tracker, knobs, state)
    planned = tracker.plan_sweep(knobs, state.link, state.memory)
    return state._replace(memory=choose(state.sweep, planned, state.memory))


def end_slot(tracker: Tracker, knobs: Knobs, state: State, decided: Info) -> State:
    """The part of `observe` that is needed when the slot is over."""
    (tracker, knobs), hold = _at_site(tracker, knobs, state), decided.transition == Transition.HOLD
    served = decided.over & ~hold
    after, site = tracker.end_slot(knobs, state.link, state.memory, served)
    state = state._replace(memory=choose(served, after, state.memory), site=site)
    return choose(decided.over, _served(knobs, state, hold), state)


def observe(tracker: Tracker, knobs: Knobs, state: State, seen: Readings) -> tuple[State, Info]:
    """Take in a round's readings, and decide what follows. The step in C skips idle parts."""
    state, decided = decide(tracker, knobs, learn(tracker, knobs, state, seen), seen)
    return end_slot(tracker, knobs, plan_sweep(tracker, knobs, state), decided), decided
