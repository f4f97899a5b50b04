"""Service: the step and the environment over one link after another, with one site state."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ccjax import environment
from ccjax.base.parallel import stop_if_cancelled
from ccjax.base.progress import progress
from ccjax.base.trees import AnyArray, choose
from ccjax.environment import Readings
from ccjax.survey.sweeps import SweepArrays
from ccjax.trackers import step
from ccjax.trackers.contract import Knobs, Tracker

SLOTS_A_CALL = 2048  # about a second's work, so that progress shows and Ctrl-C is heard
KnobArrays = dict[str, Float[AnyArray, " setting"]]


class Playlist(NamedTuple):
    """The slots to serve, in order."""

    row: Int[AnyArray, " slot"]
    opens: Bool[AnyArray, " slot"]  # a new link
    with_sweep: Bool[AnyArray, ""]  # which starts from a free sweep


class Served(NamedTuple):
    """What happened in each slot."""

    pair: Int[AnyArray, "*slot"]
    probes: Int[AnyArray, "*slot"]
    swept: Bool[AnyArray, "*slot"]
    estimate: Float[AnyArray, "*slot"]  # the tracker's own, of its accuracy; NaN if it has none


class _Carry(NamedTuple):
    state: step.State
    slot: Int[Array, ""]
    in_flight: Readings
    served: Served


def _round(
    tracker: Tracker, data: SweepArrays, slots: Playlist, knobs: Knobs, carry: _Carry
) -> _Carry:
    state, slot, in_flight, served = carry
    now = slot.clip(max=len(slots.row) - 1)
    row, opens = slots.row[now], slots.opens[now] & (state.link.round == 0)
    state = step.restart(tracker, state, opens, slots.with_sweep)
    in_flight = choose(opens, environment.start(tracker.width, len(in_flight.swept)), in_flight)
    state, probes = step.propose(tracker, knobs, state, data.position_m[row])
    at_once = opens & slots.with_sweep
    in_flight, answer = environment.step(data, in_flight, row, probes, tracker.grid.pairs, at_once)
    state, decided = step.observe(tracker, knobs, state, answer.reported)
    estimate = tracker.at_site(state.site).estimated_accuracy()
    # An index past the end of an array writes nothing.
    served = Served(
        pair=served.pair.at[slot].set(state.link.last_pair),
        probes=served.probes.at[slot].add(answer.probes),
        swept=served.swept.at[slot].set(probes.sweep),
        estimate=served.estimate.at[slot].set(jnp.nan if estimate is None else estimate),
    )
    slot += decided.over & (slot < len(slots.row))
    return _Carry(state=state, slot=slot, in_flight=in_flight, served=served)


@partial(jax.jit, static_argnames=("slots", "delay"))
def _begin(tracker: Tracker, knobs: KnobArrays, slots: int, delay: int) -> _Carry:
    carry = _Carry(
        state=step.start(tracker),
        slot=jnp.int32(0),
        in_flight=environment.start(tracker.width, delay),
        served=Served._make(jnp.zeros(slots, kind) for kind in ("i4", "i4", bool, "f4")),
    )
    return jax.vmap(lambda _: carry)(knobs)


@partial(jax.jit, donate_argnames="carry")
def _serve_until(
    tracker: Tracker,
    data: SweepArrays,
    slots: Playlist,
    knobs: KnobArrays,
    carry: _Carry,
    until: Int[Array, ""],
) -> _Carry:
    return jax.lax.while_loop(
        lambda carry: (carry.slot < until).any(),
        partial(jax.vmap(partial(_round, tracker, data, slots)), knobs),
        carry,
    )


def playlist(
    start: Int[np.ndarray, " link"], length: Int[np.ndarray, " link"], with_sweep: bool
) -> Playlist:
    """Spans of rows, each as a link of its own."""
    since = np.arange(length.sum()) - np.repeat(length.cumsum() - length, length)
    row = (np.repeat(start, length) + since).astype("i4")
    return Playlist(row=row, opens=since == 0, with_sweep=np.bool(with_sweep))


def serve(
    tracker: Tracker,
    data: SweepArrays,
    slots: Playlist,
    settings: Sequence[dict[str, float]],
    delay: int,
) -> tuple[Served, Any]:
    """Serve a playlist at several settings, each with the link's rules among its knobs.

    Returns records [setting, slot], and the site state of each setting when the last has ended.
    """
    knobs = {name: np.array([each[name] for each in settings], "f4") for name in settings[0]}
    count = len(slots.row)
    carry = _begin(tracker, knobs, count, delay)
    for first in progress(range(0, count, SLOTS_A_CALL), "Serving routes in order"):
        stop_if_cancelled()
        until = min(first + SLOTS_A_CALL, count)
        carry = jax.block_until_ready(_serve_until(tracker, data, slots, knobs, carry, until))
    return carry.served, carry.state.site
