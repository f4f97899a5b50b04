"""Closed-loop experience: the tracker runs on altered copies of the training routes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.evaluation.loop import sweep_report
from ccjax.indexing import get
from ccjax.settings import TOLERANCE_DB
from ccjax.survey.sweeps import Readable, Sweeps
from ccjax.trackers import step
from ccjax.trackers.contract import UNHEARD_DB, Knobs, Readings
from ccjax.trackers.recurrent import senses
from ccjax.trackers.recurrent.network import Cue
from ccjax.trackers.recurrent.tracker import Recurrent

LABELS = 12
NEAR = 9
LOOKALIKES = 48
SOFTNESS_DB = 0.2
BEATEN_DB = 1.2  # a little over the tolerance, since the labelling sweep is noisy too
SHARED_ROWS = 4096  # smaller surveys are padded to this, and so share their compiled programs
# The shares of episodes that are altered in each way.
BACKWARDS = 0.4
OTHER_SPEED = 0.15
UNFAMILIAR = 0.06
ONE_ROUND = 0.15
DELAYED = 0.06
NOISIER = 0.1
UNACQUIRED = 0.15


class Site(NamedTuple):
    """The training sweeps."""

    data: Readable
    usable: Array
    first: Array  # of each row's span
    last: Array
    rows: Array
    open_loop: Array  # sweep in every slot, in place of the tracker's own second round


class Episode(NamedTuple):
    """One altered copy of part of a route."""

    row: Array
    since: Array  # the slot that played `row`
    speed: Array  # rows a slot; negative runs backwards
    remembered: Array  # how many of the site's likely pairs the tracker may know
    gain_db: Array
    error_db: Array
    knobs: Knobs


class Lane(NamedTuple):
    episode: Episode
    state: step.State
    late: Readings  # what an episode with delayed feedback has yet to be told


class Round(NamedTuple):
    """One round's inputs, and what the full sweep says would have been right."""

    second: Array
    recency: Array
    wanted: Array  # how much this round's choice matters
    good_known: Array  # [label]: the sweep's strongest pairs, as places in the site's list
    goodness: Array  # [label + window + 1]: how surely each is within 1 dB of the best
    cue: Cue
    heard: Array
    doubts: Array  # [2]
    live: Array


def site_of(sweeps: Sweeps, closed_loop: bool) -> Site:
    """What `rehearse` needs of the training sweeps."""
    rows, by_row = len(sweeps.slot), (sweeps.data, sweeps.usable, *sweeps.around(True))
    if rows < SHARED_ROWS:
        by_row = jax.tree.map(lambda x: np.resize(x, (SHARED_ROWS, *x.shape[1:])), by_row)
    return Site(*jax.device_put((*by_row, np.int32(rows), np.bool(not closed_loop))))


def new_lane(tracker: Recurrent, site: Site, key: Array) -> Lane:
    """Start an episode with random alterations, rules and knobs, so one model serves them all."""
    uniform, normal, place = jax.random.split(key, 3)
    draws = iter(jax.random.uniform(uniform, (12,)))

    def between(low: float, high: float) -> Array:
        return low * (high / low) ** next(draws)

    speed = jnp.where(next(draws) < OTHER_SPEED, jnp.where(next(draws) < 0.5, 2, 0.5), 1)
    speed *= jnp.where(next(draws) < BACKWARDS, -1, 1)
    # Starting a little behind the drawn row leaves room to run, and visits a span's ends too.
    row = jax.random.randint(place, (), 0, site.rows)
    row = jnp.clip(row - (speed * 16).astype(int), site.first[row], site.last[row])
    # Forgetting the rarer pairs stands in for streets that the survey missed.
    remembered = len(tracker.known) * jnp.where(next(draws) < UNFAMILIAR, next(draws) / 2, 1)
    rules, price = next(draws), between(5e-3, 0.3)
    knobs = {
        "max_rounds": 2.0 - (rules < ONE_ROUND),
        "feedback_delay": 1.0 * (rules < DELAYED),
        "price": price,
        "thrift": jnp.where(rules < ONE_ROUND, 0.5, between(0.1, 0.6) / price),
        "lost": between(0.5, 5),
        "patience": jnp.float32(16),
    }
    error_db = 2 * (1 - next(draws) / NOISIER).clip(0)
    episode = Episode(
        row, jnp.int32(0), speed, remembered, 2.5 * jax.random.normal(normal), error_db, knobs
    )
    state = step.start(tracker, next(draws) > UNACQUIRED)
    return Lane(episode, state, step.no_readings(tracker))


def led_astray(site: Site, lane: Lane, key: Array) -> Lane:
    """Move an episode, unannounced, to a place where its pair reads much the same.

    This is how a link is lost silently: the served path carries on while a better one appears.
    The survey's own cases are few and are soon learnt by heart.
    """
    rows, link = jax.random.randint(key, (LOOKALIKES,), 0, site.rows), lane.state.link
    power_db = site.data.power_db(rows, link.last_pair)
    hidden = site.data.power_db(rows, site.data.top[rows, 0]) > power_db + 3
    unlike_db = jnp.nan_to_num(jnp.abs(power_db + lane.episode.gain_db - link.last_db), nan=99)
    unlike_db += 99 * ~(hidden & site.usable[rows])
    moved = lane.episode._replace(row=rows[unlike_db.argmin()], since=link.slot)
    return lane._replace(episode=step.choose(unlike_db.min() < 4, moved, lane.episode))


def _row(site: Site, episode: Episode, slot: Array) -> tuple[Array, Array]:
    """The row that a slot of an episode plays, and whether the span still lasts."""
    row = episode.row + (episode.speed * (slot - episode.since)).astype(int)
    inside = jnp.clip(row, site.first[episode.row], site.last[episode.row])
    return inside, inside == row


def running(site: Site, lane: Lane) -> Array:
    """Whether an episode has a few slots left."""
    return _row(site, lane.episode, lane.state.link.slot + 6)[1]


def _doubts(tracker: Recurrent, site: Site, row: Array, pair: Array) -> Array:
    """How surely `pair` is beaten in a row, and beaten from afar."""
    best = site.data.top[row, 0]
    gap_db = jnp.nan_to_num(
        site.data.power_db(row, best) - site.data.power_db(row, pair), nan=BEATEN_DB
    )
    beaten = jax.nn.sigmoid((gap_db - BEATEN_DB) / SOFTNESS_DB) * site.usable[row]
    far = (get(senses.windows(tracker.grid), pair + 1)[:NEAR] != best).all()
    return jnp.stack([beaten, beaten * far])


def _goodness(tracker: Recurrent, site: Site, row: Array, candidates: Array) -> tuple[Array, Array]:
    top, size = site.data.top[row, :LABELS], len(tracker.known)
    top_db = jnp.nan_to_num(site.data.power_db(row, top), nan=UNHEARD_DB)
    good = jax.nn.sigmoid((TOLERANCE_DB - top_db[0] + top_db) / SOFTNESS_DB)
    known = get(tracker.known_as, top + 1)
    listed, near = good * (known < size), (candidates[size:-1, None] == top) @ good
    neither = 1 - jnp.maximum(listed.max(), near.max()).clip(max=1)
    return jnp.minimum(known, size - 1), jnp.concatenate([listed, near, neither[None]])


def rehearse(tracker: Recurrent, site: Site, lane: Lane, key: Array) -> tuple[Lane, Round]:
    """Play one round through the real step, and label it from the full sweep."""
    episode, state, late = lane
    knobs, link, size = episode.knobs, state.link, len(tracker.known)
    tracker = tracker.replace(
        known=jnp.where(jnp.arange(size) < episode.remembered, tracker.known, -1),
        known_as=jnp.where(tracker.known_as < episode.remembered, tracker.known_as, size),
    )
    row, live = _row(site, episode, link.slot)
    candidates, recency = tracker.candidates(link, state.memory)
    second = link.round > 0
    wanted = jnp.where(second, _doubts(tracker, site, row, link.pair)[0], site.usable[row])
    choice = (
        second,
        recency,
        wanted * live * (link.round < 2),
        *_goodness(tracker, site, row, candidates),
    )

    state, probes = step.propose(tracker, knobs, state, jnp.zeros(2))
    delayed = (knobs["feedback_delay"] > 0) & (link.slot > 0)
    sweep = (probes.sweep | (site.open_loop & second)) & ~(delayed & late.swept)
    pair = jnp.where(sweep, sweep_report(site.data, row, tracker.width), probes.pair)
    spoilt_db = episode.gain_db + episode.error_db * jax.random.normal(key, pair.shape)
    fresh = step.readings(pair, site.data.power_db(row, pair) + spoilt_db, sweep)
    seen, late = step.choose(delayed, (late, fresh), (fresh, late))

    heard = step.hear(tracker, knobs, state, seen).link
    cue = tracker.cue(knobs, heard, senses.note(state.memory.notes, heard, seen), seen)
    doubts = _doubts(tracker, site, _row(site, episode, link.slot - delayed)[0], heard.pair)
    state, _ = step.observe(tracker, knobs, state, seen)
    return Lane(episode, state, late), Round(*choice, cue, seen.ok.any(), doubts, live)
