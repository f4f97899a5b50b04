"""Rollouts: the tracker plays an episode through the step, and full sweeps label each round."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ccjax import environment
from ccjax.base.indexing import get
from ccjax.environment import UNHEARD_DB, Readings
from ccjax.settings import TOLERANCE_DB
from ccjax.trackers import step
from ccjax.trackers.audit import BEATEN_DB, SOFTNESS_DB, beaten
from ccjax.trackers.recurrent import features
from ccjax.trackers.recurrent.episode import Episode, TrainingData, draw_episode, row_at
from ccjax.trackers.recurrent.network import Observation
from ccjax.trackers.recurrent.tracker import Recurrent

LABELS = 12  # a sweep's strongest pairs; more than are within 1 dB of the best in nearly any slot
NEAR = 9  # a better pair outside the served one's nearest this many counts as a lost link


class Env(NamedTuple):
    """One environment of a batch, with the state of the tracker in it."""

    episode: Episode
    state: step.State
    in_flight: Readings


class Round(NamedTuple):
    """One round's inputs, and what the full sweep says would have been right."""

    second: Bool[Array, "*batch"]
    recency: Float[Array, "*batch candidate"]
    weight: Float[Array, "*batch"]  # how much this round's choice matters
    good_known: Int[Array, "*batch label"]  # the strongest pairs, as places in the site's list
    goodness: Float[Array, "*batch labelled"]  # of those, the window and "none": within 1 dB?
    observation: Observation
    heard: Bool[Array, "*batch"]
    missed: Float[Array, "*batch 2"]  # the targets of p_better and p_lost
    live: Bool[Array, "*batch"]


def new_env(tracker: Recurrent, data: TrainingData, key: PRNGKeyArray) -> Env:
    """Start an episode."""
    episode = draw_episode(data, len(tracker.known), key)
    return Env(
        episode=episode,
        state=step.start(tracker, episode.opens_with_sweep),
        in_flight=environment.start(tracker.width, delay=1),
    )


def _missed(
    tracker: Recurrent, data: TrainingData, row: Int[Array, ""], pair: Int[Array, ""]
) -> Float[Array, "2"]:
    """How surely `pair` is beaten in a row, and beaten from afar."""
    best = data.sweeps.top[row, 0]
    gap_db = data.sweeps.power_db(row, best) - data.sweeps.power_db(row, pair)
    missed = beaten(jnp.nan_to_num(gap_db, nan=BEATEN_DB)) * data.usable[row]
    far = (get(features.windows(tracker.grid), pair + 1)[:NEAR] != best).all()
    return jnp.stack([missed, missed * far])


def _goodness(
    tracker: Recurrent,
    data: TrainingData,
    row: Int[Array, ""],
    candidates: Int[Array, " candidate"],
) -> tuple[Int[Array, " label"], Float[Array, " labelled"]]:
    top, size = data.sweeps.top[row, :LABELS], len(tracker.known)
    top_db = jnp.nan_to_num(data.sweeps.power_db(row, top), nan=UNHEARD_DB)
    good = jax.nn.sigmoid((TOLERANCE_DB - top_db[0] + top_db) / SOFTNESS_DB)
    known = get(tracker.known_as, top + 1)
    listed, near = good * (known < size), (candidates[size:-1, None] == top) @ good
    neither = 1 - jnp.maximum(listed.max(), near.max()).clip(max=1)
    return jnp.minimum(known, size - 1), jnp.concatenate([listed, near, neither[None]])


def _forgetting(tracker: Recurrent, remembered: Float[Array, ""]) -> Recurrent:
    """The tracker with only the first of its likely pairs."""
    size = len(tracker.known)
    return tracker.replace(
        known=jnp.where(jnp.arange(size) < remembered, tracker.known, -1),
        known_as=jnp.where(tracker.known_as < remembered, tracker.known_as, size),
    )


def play_round(
    tracker: Recurrent, data: TrainingData, env: Env, key: PRNGKeyArray
) -> tuple[Env, Round]:
    """Play one round, and label it from the full sweep."""
    episode, state, in_flight = env
    tracker, knobs, link = _forgetting(tracker, episode.remembered), episode.knobs, state.link
    row, live = row_at(data, episode, link.slot)
    second = link.round > 0
    candidates, recency = tracker.candidates(link, state.memory)
    good_known, goodness = _goodness(tracker, data, row, candidates)
    weight = jnp.where(second, _missed(tracker, data, row, link.pair)[0], data.usable[row])

    state = state._replace(sweep=state.sweep | (data.open_loop & second))
    state, probes = step.propose(tracker, knobs, state, jnp.zeros(2))
    late = (knobs["feedback_delay"] > 0) & (link.slot > 0)
    error_db = episode.gain_db + episode.error_db * jax.random.normal(key, probes.pair.shape)
    in_flight, answer = environment.step(
        data.sweeps, in_flight, row, probes, tracker.grid.pairs, ~late, error_db
    )

    seen = answer.reported
    heard = step.hear(tracker, knobs, state, seen).link
    latest = features.keep(state.memory.latest, heard, seen)
    played = Round(
        second=second,
        recency=recency,
        weight=weight * live * (link.round < 2),
        good_known=good_known,
        goodness=goodness,
        observation=tracker.observation(knobs, heard, latest, seen),
        heard=seen.ok.any(),
        missed=_missed(tracker, data, row_at(data, episode, link.slot - late)[0], heard.pair),
        live=live,
    )
    state, _ = step.observe(tracker, knobs, state, seen)
    return Env(episode=episode, state=state, in_flight=in_flight), played
