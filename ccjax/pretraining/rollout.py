"""Rollouts: the tracker plays a tape through the step, and the true powers label each round."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax import environment
from ccjax.base.trees import choose
from ccjax.environment import Readings
from ccjax.pretraining.lives import LOSS_STEP_DB, Tape
from ccjax.radio.beams import FAR
from ccjax.settings import TOLERANCE_DB
from ccjax.trackers import step
from ccjax.trackers.adaptive.layout import Layout
from ccjax.trackers.adaptive.memory import Memory
from ccjax.trackers.adaptive.network import SWEEP_SIZES, Candidates
from ccjax.trackers.adaptive.sweeps import ranked_pairs
from ccjax.trackers.adaptive.tracker import KNOBS, Adaptive
from ccjax.trackers.contract import Knobs, Link

GOOD = round(TOLERANCE_DB / LOSS_STEP_DB)  # the greatest loss on a tape that is not a miss


class Env(NamedTuple):
    """One life, with the state of the tracker in it."""

    layout: Layout
    state: step.State
    in_flight: Readings
    missed: Float[Array, ""]  # the label `miss` of the previous round


class Round(NamedTuple):
    """One round's inputs, and what would have been right."""

    state: Float[Array, "*batch hidden"]  # before the round
    cleared: Bool[Array, "*batch"]  # that state, as for a new link
    context: Float[Array, "*batch axis"]
    candidates: Candidates
    good: Bool[Array, "*batch choice"]  # which of the ranker's choices would have been right
    observation: Float[Array, "*batch feature"]
    informative: Bool[Array, "*batch"]
    judgement: Float[Array, "*batch logit"]
    counts: Float[Array, "*batch 3"]  # probes, slots with coverage, and misses, for the log


class _Primed(Adaptive):
    """A tracker whose candidates have been found already. XLA would not merge the two searches."""

    found: tuple[Int[Array, " candidate"], Candidates]

    def candidates(self, knobs: Knobs, link: Link, memory: Memory) -> Any:
        return self.found


def _is_good(tape: Tape, slot: Int[Array, ""], pair: Int[Array, "*pair"]) -> Bool[Array, "*pair"]:
    return (pair >= 0) & (tape.loss[slot, pair.clip(0)] <= GOOD)


def _choices(
    tape: Tape, slot: Int[Array, ""], served: Int[Array, ""], pair: Int[Array, " candidate"]
) -> Bool[Array, " choice"]:
    """The candidates that would mend a miss, or that none is needed, or that none would."""
    needed = tape.covered[slot] & ~_is_good(tape, slot, served)
    good = needed & _is_good(tape, slot, pair)
    return jnp.concatenate([good, jnp.stack([~needed, needed & ~good.any()])])


def _judgement(
    env: Env, tape: Tape, slot: Int[Array, ""], served: Int[Array, ""], ranked: Int[Array, " named"]
) -> Float[Array, " logit"]:
    """The labels of a `Judgement`, if a sweep would take the `ranked` pairs in turn."""
    miss = tape.covered[slot] & ~_is_good(tape, slot, served)
    far = (env.layout.distance(served, tape.sweeps.top[slot, 0]) > FAR) | (served < 0)
    listed = _is_good(tape, slot, ranked)
    found = [listed[:size].any() for size in SWEEP_SIZES]
    labels = [miss, miss & far, ~tape.covered[slot], env.missed, *(miss & x for x in found)]
    return jnp.array(labels, np.float32)


def play_round(
    tracker: Adaptive, tape: Tape, env: Env, slot: Int[Array, ""]
) -> tuple[Env, Int[Array, ""], Round]:
    """Play one round of a tape's `slot`. Returns the slot that the next round is in, too."""
    tracker = tracker.replace(layout=env.layout)
    knobs = jax.tree.map(jnp.float32, KNOBS) | tape.knobs
    opens = tape.opens[slot] & (env.state.link.round == 0)
    state = step.restart(tracker, env.state, opens, ~tape.uncut)
    tracker, link, memory = tracker.replace(site=state.site), state.link, state.memory
    pair, candidates = tracker.candidates(knobs, link, memory)
    # A late report is served one slot after it was read. That of a new link comes at once.
    late = (knobs["feedback_delay"] > 0) & (link.slot > 0)
    good = _choices(tape, slot + late, jnp.where(link.round > 0, link.pair, -1), pair)

    primed = _Primed(**vars(tracker), found=(pair, candidates))
    state, probes = step.propose(primed, knobs, state, jnp.zeros(2))
    in_flight = choose(opens, environment.start(tracker.width, 1), env.in_flight)
    in_flight, answer = environment.step(
        tape.sweeps, in_flight, slot, probes, env.layout.pairs, ~late, tape.gain_db[slot]
    )
    heard = step.hear(tracker, knobs, state, answer.reported).link
    after, observation, informative = tracker.heard(knobs, heard, state.memory, answer.reported)
    ranked = ranked_pairs(env.layout, state.site, heard, after)
    judgement = _judgement(env, tape, slot, heard.pair, ranked)
    state, decided = step.observe(tracker, knobs, state, answer.reported)
    free = opens & ~tape.uncut
    counts = answer.probes * ~free, decided.over & tape.covered[slot], decided.over * judgement[0]
    played = Round(
        state=memory.state,
        cleared=(memory.state == 0).all(),
        context=memory.context,
        candidates=candidates,
        good=good,
        observation=observation,
        informative=informative,
        judgement=judgement,
        counts=jnp.array(counts, np.float32),
    )
    env = env._replace(state=state, in_flight=in_flight, missed=judgement[0])
    return env, slot + decided.over, played
