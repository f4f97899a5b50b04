"""Training episodes: parts of the training routes, altered at random."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from ccjax.base.trees import choose
from ccjax.survey.sweeps import SweepArrays, Sweeps
from ccjax.trackers.contract import Knobs, Link
from ccjax.trackers.options import RecurrentOptions

SHARED_ROWS = 4096  # smaller surveys are padded to this, and so share their compiled programs
RUN_UP = 16  # slots that an episode starts before its drawn row, so a span's end is visited too
GAIN_SPREAD_DB = 2.5  # of an episode's gain offset, on top of whatever its route has
MOST_ERROR_DB = 2.0  # the most reading error that is added, as in `condition=noisy`
LOOKALIKES = 48  # rows that are tried for a teleport; enough that one usually fits
ALIKE_DB = 4.0  # a greater change in the served pair's power would give the teleport away
BETTER_DB = 3.0  # how far the new place's best pair must lie over the served one


class TrainingData(NamedTuple):
    """The training sweeps, and how they are played."""

    sweeps: SweepArrays
    usable: Bool[Array, " row"]
    first: Int[Array, " row"]  # of each row's span
    last: Int[Array, " row"]
    rows: Int[Array, ""]  # those that are not padding
    open_loop: Bool[Array, ""]  # sweep in every slot, in place of the tracker's own second round
    shares: dict[str, Float[Array, ""]]  # of each augmentation


class Episode(NamedTuple):
    """One altered copy of part of a route."""

    row: Int[Array, ""]
    since: Int[Array, ""]  # the slot that played `row`
    speed: Float[Array, ""]  # rows a slot; negative runs backwards
    remembered: Float[Array, ""]  # how many of the site's likely pairs the tracker may know
    gain_db: Float[Array, ""]
    error_db: Float[Array, ""]
    opens_with_sweep: Bool[Array, ""]
    knobs: Knobs


def training_data(sweeps: Sweeps, options: RecurrentOptions) -> TrainingData:
    """What rollouts need of the training sweeps, on the device."""
    first, last = sweeps.around(True)
    by_row = {"sweeps": sweeps.data, "usable": sweeps.usable, "first": first, "last": last}
    if len(first) < SHARED_ROWS:
        by_row = jax.tree.map(lambda x: np.resize(x, (SHARED_ROWS, *x.shape[1:])), by_row)
    return TrainingData(
        **jax.device_put(by_row),
        rows=jnp.int32(len(first)),
        open_loop=jnp.bool(not options.closed_loop),
        shares={name: jnp.float32(share) for name, share in options.augmentation},
    )


def draw_episode(data: TrainingData, known: int, key: PRNGKeyArray) -> Episode:
    """An episode with random alterations, rules and knobs, so that one model serves them all."""
    uniform, normal, place = jax.random.split(key, 3)
    draws, share = iter(jax.random.uniform(uniform, (12,))), data.shares

    def between(low: float, high: float) -> Float[Array, ""]:
        return low * (high / low) ** next(draws)

    speed = jnp.where(next(draws) < share["other_speed"], jnp.where(next(draws) < 0.5, 2, 0.5), 1)
    speed *= jnp.where(next(draws) < share["backwards"], -1, 1)
    row = jax.random.randint(place, (), 0, data.rows)
    row = jnp.clip(row - (speed * RUN_UP).astype(int), data.first[row], data.last[row])
    remembered = known * jnp.where(next(draws) < share["unfamiliar"], next(draws) / 2, 1)
    # The knobs are drawn from the part of their ladders that the usual targets need.
    rules, threshold = next(draws), between(5e-3, 0.3)
    one_round = rules < jnp.maximum(share["one_round"], share["delayed"])
    knobs: Knobs = {
        "max_rounds": 2.0 - one_round,
        "feedback_delay": 1.0 * (rules < share["delayed"]),
        "probe_threshold": threshold,
        "first_round_factor": jnp.where(one_round, 0.5, between(0.1, 0.6) / threshold),
        "sweep_threshold": between(0.5, 5),
        "patience": jnp.float32(16),
    }
    return Episode(
        row=row,
        since=jnp.int32(0),
        speed=speed,
        remembered=remembered,
        gain_db=GAIN_SPREAD_DB * jax.random.normal(normal),
        error_db=MOST_ERROR_DB * (1 - next(draws) * (1 / share["noisier"].clip(1e-9))).clip(0),
        opens_with_sweep=next(draws) > share["unacquired"],
        knobs=knobs,
    )


def teleport(data: TrainingData, episode: Episode, link: Link, key: PRNGKeyArray) -> Episode:
    """Move an episode, unannounced, to a place where its pair reads much the same.

    This is how a link is lost silently: the served path carries on while a better one appears.
    The survey's own cases are few and are soon learnt by heart.
    """
    rows, unfit_db = jax.random.randint(key, (LOOKALIKES,), 0, data.rows), 99
    power_db = data.sweeps.power_db(rows, link.last_pair)
    beaten = data.sweeps.power_db(rows, data.sweeps.top[rows, 0]) > power_db + BETTER_DB
    unlike_db = jnp.nan_to_num(jnp.abs(power_db + episode.gain_db - link.last_db), nan=unfit_db)
    unlike_db += unfit_db * ~(beaten & data.usable[rows])
    moved = episode._replace(row=rows[unlike_db.argmin()], since=link.slot)
    return choose(unlike_db.min() < ALIKE_DB, moved, episode)


def row_at(
    data: TrainingData, episode: Episode, slot: Int[Array, ""]
) -> tuple[Int[Array, ""], Bool[Array, ""]]:
    """The row that a slot of an episode plays, and whether the span still lasts."""
    row = episode.row + (episode.speed * (slot - episode.since)).astype(int)
    inside = jnp.clip(row, data.first[episode.row], data.last[episode.row])
    return inside, inside == row
