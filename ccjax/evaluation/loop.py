"""The closed loop: the step and the environment, over a batch of episodes.

Episodes advance a round at a time, each at its own slot, so a slot that needs one round costs one.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax import environment
from ccjax.base.parallel import stop_if_cancelled
from ccjax.base.trees import AnyArray, repeat, take
from ccjax.environment import Answer, Probes, Readings
from ccjax.survey.sweeps import SweepArrays
from ccjax.trackers import audit, step
from ccjax.trackers.contract import Tracker

WIDEST_BATCH = 128  # episodes; a wider batch no longer fits the processor's cache
RECORDED_SLOTS = 2**17  # in one batch, which bounds the records' memory when routes are long
USUAL_ROWS = 2**12, 2**15
MOST_PADDED = 2**22  # readings; copying this many takes about a millisecond


class Batch(NamedTuple):
    """Episodes to run. Each is a span of rows at one setting of the knobs."""

    start: Int[AnyArray, "*episode"]
    length: Int[AnyArray, "*episode"]
    opens_with_sweep: Bool[AnyArray, "*episode"]
    knobs: dict[str, Float[AnyArray, "*episode"]]


class Records(NamedTuple):
    """What happened in each slot."""

    served: Int[AnyArray, "*slot"]
    probes: Int[AnyArray, "*slot"]
    rounds: Int[AnyArray, "*slot"]  # not counting a sweep
    swept: Bool[AnyArray, "*slot"]
    partial: Bool[AnyArray, "*slot"]  # the sweep was not of every pair
    candidates: Int[AnyArray, "*slot 2 width"]  # the pairs of each round
    info: dict[str, Any]


class _Carry(NamedTuple):
    state: step.State
    slot: Int[Array, ""]
    in_flight: Readings
    records: Records


def _phase(start: Int[Array, ""]) -> Float[Array, "2"]:
    """Where an episode finds the audits' clocks. It is the same at every setting."""
    return jax.random.uniform(jax.random.fold_in(jax.random.key(0), start), (2,))


def _begin(tracker: Tracker, episode: Batch, site: Any, slots: int, delay: int) -> _Carry:
    if site is None:
        site = audit.staggered(tracker.new_site(), _phase(episode.start))
    state, zero = step.start(tracker, episode.opens_with_sweep, site), jnp.int32(0)
    blank = Records(
        served=zero,
        probes=zero,
        rounds=zero,
        swept=jnp.bool(False),
        partial=jnp.bool(False),
        candidates=jnp.full((2, tracker.width), -1, jnp.int32),
        info=tracker.info(state.memory),
    )
    in_flight = environment.start(tracker.width, delay)
    return _Carry(state=state, slot=zero, in_flight=in_flight, records=repeat(blank, slots))


def _record(
    records: Records,
    at: Int[Array, ""],
    turn: Int[Array, ""],
    probes: Probes,
    answer: Answer,
    served: Int[Array, ""],
    info: dict[str, Array],
) -> Records:
    """Add one round. An index past the end of an array writes nothing."""
    opening = jnp.where(turn == 0, at, len(records.served))
    return Records(
        served=records.served.at[at].set(served),
        probes=records.probes.at[at].add(answer.probes),
        rounds=records.rounds.at[at].add(~probes.sweep & (answer.probes > 0)),
        swept=records.swept.at[at].set(probes.sweep),
        partial=records.partial.at[at].set((probes.named >= 0).any()),
        candidates=records.candidates.at[at, jnp.where(probes.sweep, 2, turn)].set(probes.pair),
        info=jax.tree.map(lambda all_, one: all_.at[opening].set(one), records.info, info),
    )


def _round(tracker: Tracker, data: SweepArrays, episode: Batch, carry: _Carry) -> _Carry:
    state, slot, in_flight, records = carry
    running, turn = slot < episode.length, state.link.round
    row = episode.start + jnp.minimum(slot, episode.length - 1)
    state, probes = step.propose(tracker, episode.knobs, state, data.position_m[row])
    info = tracker.info(state.memory)
    # The opening sweep is known at once, as a stretch starts from an aligned link.
    at_once = episode.opens_with_sweep & (slot == 0)
    in_flight, answer = environment.step(data, in_flight, row, probes, tracker.grid.pairs, at_once)
    state, decided = step.observe(tracker, episode.knobs, state, answer.reported)
    at = jnp.where(running, slot, len(records.served))
    return _Carry(
        state=state,
        slot=slot + (decided.over & running),
        in_flight=in_flight,
        records=_record(records, at, turn, probes, answer, state.link.last_pair, info),
    )


@partial(jax.jit, static_argnames=("slots", "delay"))
def closed_loop(
    tracker: Tracker, data: SweepArrays, batch: Batch, slots: int, delay: int, site: Any
) -> tuple[Records, step.State]:
    """Records [episode, slots] of a batch, and its states when the longest episode has ended.

    Readings reach the tracker `delay` slots late. Each episode starts from `site`, unless None.
    """
    carry = jax.vmap(lambda episode: _begin(tracker, episode, site, slots, delay))(batch)
    carry = jax.lax.while_loop(
        lambda carry: (carry.slot < batch.length).any(),
        partial(jax.vmap(partial(_round, tracker, data)), batch),
        carry,
    )
    return carry.records, carry.state


def _padded(data: SweepArrays) -> SweepArrays:
    """A small survey with spare rows, so that its folds and its like share one compiled loop."""
    rows, probes = data.reading.shape
    spare = next((size - rows for size in USUAL_ROWS if rows <= size <= MOST_PADDED / probes), 0)
    if not spare:
        return data
    return jax.device_put(jax.tree.map(lambda x: np.pad(x, ((0, spare), (0, 0))), data))


def in_batches(
    tracker: Tracker, data: SweepArrays, episodes: Batch, slots: int, delay: int, site: Any
) -> Iterator[tuple[Int[np.ndarray, " episode"], Records]]:
    """Run any number of episodes through one compiled loop, yielding their indices and records."""
    size = int(np.clip(RECORDED_SLOTS // slots, 1, WIDEST_BATCH))
    order, data = np.argsort(-episodes.length, kind="stable"), _padded(data)
    for first in range(0, len(order), size):
        stop_if_cancelled()
        index = order[first : first + size]
        batch = take(episodes, np.resize(index, size))
        records, _ = closed_loop(tracker, data, batch, slots, delay, site)
        yield index, take(jax.device_get(records), slice(len(index)))
