"""The one closed loop. A lane is one run of slots at one setting of the knobs.

Lanes advance a round at a time, each at its own slot, so a slot that needs one round costs one.
"""

from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.parallel import stop_if_cancelled
from ccjax.survey.sweeps import REPORTED, Readable
from ccjax.trackers import step
from ccjax.trackers.contract import Knobs, Readings, Tracker

MOST_LANES = 128
RECORDED_SLOTS = 2**17


class Lanes(NamedTuple):
    """What each lane runs."""

    start: Any
    length: Any
    opens_with_sweep: Any
    knobs: Knobs


class Records(NamedTuple):
    """What happened in each slot."""

    served: Any
    probes: Any
    rounds: Any  # not counting a sweep
    swept: Any
    candidates: Any  # [2, width]: the pairs of each round
    info: dict[str, Any]


class _Carry(NamedTuple):
    state: step.State
    slot: Array
    in_flight: Readings  # the last `delay` slots' readings, oldest first
    records: Records


def sweep_report(data: Readable, row: Array, width: int) -> Array:
    """The pairs [width] that a full sweep reports."""
    return jnp.pad(data.top[row], (0, width - REPORTED), constant_values=-1)


def _begin(tracker: Tracker, lane: Lanes, table: Any, slots: int, delay: int) -> _Carry:
    state = step.start(tracker, lane.opens_with_sweep)
    if table is not None:
        state = state._replace(memory=state.memory._replace(table=table))
    none, zero = state.probed, jnp.int32(0)
    blank = Records(zero, zero, zero, False, jnp.stack([none, none]), tracker.info(state.memory))
    nothing = step.no_readings(tracker)

    def repeat(tree: Any, count: int) -> Any:
        return jax.tree.map(lambda x: jnp.broadcast_to(x, (count, *jnp.shape(x))), tree)

    return _Carry(state, zero, repeat(nothing, delay), repeat(blank, slots))


def _record(
    records: Records, at: Array, turn: Array, probes: step.Probes, pairs: int, info: Any
) -> Records:
    """Add one round. An index past the end of an array writes nothing."""
    count = jnp.where(probes.sweep, pairs, (probes.pair >= 0).sum())
    opening = jnp.where(turn == 0, at, len(records.served))
    return records._replace(
        probes=records.probes.at[at].add(count),
        rounds=records.rounds.at[at].add(~probes.sweep & (count > 0)),
        swept=records.swept.at[at].set(probes.sweep),
        candidates=records.candidates.at[at, jnp.where(probes.sweep, 2, turn)].set(probes.pair),
        info=jax.tree.map(lambda all_, one: all_.at[opening].set(one), records.info, info),
    )


def _round(tracker: Tracker, data: Readable, lane: Lanes, carry: _Carry) -> _Carry:
    state, slot, in_flight, records = carry
    running = slot < lane.length
    row, turn = lane.start + jnp.minimum(slot, lane.length - 1), state.link.round
    state, probes = step.propose(tracker, lane.knobs, state, data.position_m[row])
    # A sweep whose result is still on its way is not repeated, if there is a round to do instead.
    waiting = in_flight.swept.any() & (probes.pair.max() >= 0)
    probes = probes._replace(sweep=probes.sweep & ~waiting)
    at = jnp.where(running, slot, len(records.served))
    records = _record(records, at, turn, probes, tracker.grid.pairs, tracker.info(state.memory))
    pair = jnp.where(probes.sweep, sweep_report(data, row, tracker.width), probes.pair)
    told = seen = step.readings(pair, data.power_db(row, pair), probes.sweep)
    if len(in_flight.swept):
        # The opening sweep is known at once, as a stretch starts from an aligned link.
        late = ~(lane.opens_with_sweep & (slot == 0))
        queue = jax.tree.map(lambda old, new: jnp.concatenate([old, new[None]]), in_flight, seen)
        told = step.choose(late, jax.tree.map(lambda x: x[0], queue), seen)
        in_flight = step.choose(late, jax.tree.map(lambda x: x[1:], queue), in_flight)
    state, over = step.observe(tracker, lane.knobs, state, told)
    served = state.link.last_pair
    if len(in_flight.swept):
        pair, power_db = step.strongest(tracker, seen)
        served = jnp.where(power_db > step.UNHEARD_DB, pair, served)
    records = records._replace(served=records.served.at[at].set(served))
    return _Carry(state, slot + (over & running), in_flight, records)


@partial(jax.jit, static_argnames=("slots", "delay"))
def closed_loop(
    tracker: Tracker, data: Readable, lanes: Lanes, slots: int, delay: int = 0, table: Any = None
) -> tuple[Records, step.State]:
    """Records [lane, slots] of all lanes, and their states when the longest has ended.

    Readings reach the tracker `delay` slots late. `table` replaces the empty in-service table.
    """
    carry = jax.vmap(lambda lane: _begin(tracker, lane, table, slots, delay))(lanes)
    carry = jax.lax.while_loop(
        lambda carry: (carry.slot < lanes.length).any(),
        partial(jax.vmap(partial(_round, tracker, data)), lanes),
        carry,
    )
    return carry.records, carry.state


def in_batches(
    tracker: Tracker, data: Readable, lanes: Lanes, slots: int, delay: int, table: Any = None
) -> Iterator[tuple[np.ndarray, Records]]:
    """Run any number of lanes through one compiled loop, yielding their indices and records."""
    size = int(np.clip(RECORDED_SLOTS // slots, 1, MOST_LANES))
    order = np.argsort(-lanes.length, kind="stable")
    for first in range(0, len(order), size):
        stop_if_cancelled()
        index = order[first : first + size]
        batch = jax.tree.map(partial(np.take, indices=np.resize(index, size)), lanes)
        records, _ = closed_loop(tracker, data, batch, slots, delay, table)
        yield index, jax.tree.map(itemgetter(slice(len(index))), jax.device_get(records))
