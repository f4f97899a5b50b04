"""The one environment: it answers probes from a survey's sweeps, and delays the reports.

It decides nothing. Training and scoring both put it between the step's `propose` and `observe`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from ccjax.base.trees import choose, repeat, take
from ccjax.settings import PLAUSIBLE_DB
from ccjax.survey.sweeps import REPORTED, SweepArrays

UNHEARD_DB = -1000.0
"""Stands for a reading that failed or was not taken. It is under every plausible one."""


class Probes(NamedTuple):
    """What to measure: a round of `pair`, unless `sweep` is set."""

    pair: Int[Array, " width"]  # padded with -1
    sweep: Bool[Array, ""]
    named: Int[Array, " named"]  # the pairs of a partial sweep, likewise; if none, it is full


class Readings(NamedTuple):
    """The answer to a round, or the strongest readings of a sweep, strongest first."""

    pair: Int[Array, "*slot width"]  # -1 where nothing was probed
    power_db: Float[Array, "*slot width"]  # UNHEARD_DB wherever `ok` is false
    ok: Bool[Array, "*slot width"]  # false if nothing was probed, or the reading failed
    swept: Bool[Array, "*slot"]


class Answer(NamedTuple):
    """What comes of one round."""

    reported: Readings  # with late feedback, those of an earlier slot
    probes: Int[Array, ""]  # what this round cost


def readings(
    pair: Int[Array, " width"], power_db: Float[Array, " width"], swept: Bool[Array, ""]
) -> Readings:
    """Readings in which every power that is not a plausible number counts as failed."""
    ok = (pair >= 0) & (jnp.abs(power_db) < PLAUSIBLE_DB)
    return Readings(pair=pair, power_db=jnp.where(ok, power_db, UNHEARD_DB), ok=ok, swept=swept)


def no_readings(width: int) -> Readings:
    """A round in which nothing was probed."""
    return readings(jnp.full(width, -1, jnp.int32), jnp.zeros(width), jnp.bool(False))


def start(width: int, delay: int) -> Readings:
    """The environment's state: the reports of the last `delay` slots, oldest first."""
    return repeat(no_readings(width), delay)


def _sweep(
    data: SweepArrays, row: Int[Array, ""], named: Int[Array, " named"]
) -> Int[Array, " reported"]:
    """The strongest pairs of a sweep."""
    if not len(named):
        return data.top[row]
    power_db = jnp.nan_to_num(data.power_db(row, named), nan=UNHEARD_DB)
    level_db, top = jax.lax.top_k(power_db, min(REPORTED, len(named)))
    partial = jnp.where(level_db > UNHEARD_DB, named[top], -1)
    partial = jnp.pad(partial, (0, REPORTED - len(partial)), constant_values=-1)
    return jnp.where(named.max() >= 0, partial, data.top[row])


def step(
    data: SweepArrays,
    in_flight: Readings,
    row: Int[Array, ""],
    probes: Probes,
    pairs: Int[ArrayLike, ""],
    at_once: Bool[ArrayLike, ""] = False,
    error_db: Float[ArrayLike, "*#width"] = 0.0,
) -> tuple[Readings, Answer]:
    """Answer a round from one `row` of sweeps of `pairs` pairs, with `error_db` added.

    The report joins the queue `in_flight`, and the oldest one there arrives. With `at_once`, this
    report passes the queue.
    """
    strongest = jnp.pad(
        _sweep(data, row, probes.named), (0, len(probes.pair) - REPORTED), constant_values=-1
    )
    pair = jnp.where(probes.sweep, strongest, probes.pair)
    reported = measured = readings(pair, data.power_db(row, pair) + error_db, probes.sweep)
    if len(in_flight.swept):
        queue = jax.tree.map(lambda x, new: jnp.concatenate([x, new[None]]), in_flight, measured)
        late = take(queue, 0), take(queue, slice(1, None))
        reported, in_flight = choose(jnp.asarray(at_once), (measured, in_flight), late)
    named = (probes.named >= 0).sum()
    cost = jnp.where(probes.sweep, jnp.where(named > 0, named, pairs), (probes.pair >= 0).sum())
    return in_flight, Answer(reported=reported, probes=cost)
