"""A spatially consistent, ageing geometric channel, built the way that QuaDRiGa builds one.

The ground is tiled into segments. Each draws clusters for its centre and fixes their scatterers,
so that paths drift as a terminal crosses it. Neighbouring segments fade into one another. The
channel is a function of place and time alone. Positions are relative to the base station.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, PRNGKeyArray

from ccjax.radio import street_canyon as umi
from ccjax.radio.fields import gaussian_fields
from ccjax.radio.paths import Paths, to_direction
from ccjax.settings import LIGHT_M_PER_S, Geometric

KEPT_PATHS = 12  # as many as a ray-traced slot keeps
CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])  # the four segments around a place
NEAREST_SCATTERER = 0.75  # in segment lengths, so that a terminal does not run into one
WIDEST = np.deg2rad([104, 104, 52, 52])  # the standard's caps on the four spreads
FARTHEST = np.deg2rad([180, 180, 80, 80])  # that a cluster lies off the direct path


class Segment(NamedTuple):
    """Clusters from a segment's centre. With line of sight, the first is the direct path."""

    power: Array  # [cluster], summing to the shadowing
    excess_m: Array  # [cluster]: path length beyond the straight line
    departure: Array  # [cluster, 3]
    scatterer_m: Array  # [cluster, 3]: the last bounce
    sight: Array  # how surely the centre has line of sight


def _spread(values: Array, power: Array) -> Array:
    mean = (power * values).sum(-1, keepdims=True)
    return jnp.sqrt((power * (values - mean) ** 2).sum(-1, keepdims=True) + 1e-12)


def _unit(vector: Array) -> Array:
    return vector / jnp.linalg.norm(vector, axis=-1, keepdims=True)


def segment(
    key: PRNGKeyArray, model: Geometric, frequency_hz: float, los: bool, centre_m: Array, age: Array
) -> Segment:
    """Draw clusters, and stretch their delays and angles to the spreads at `centre_m`."""
    large, small, state = jax.random.split(jax.random.fold_in(key, los), 3)
    wanted = umi.large_scale(large, los, frequency_hz, centre_m, age)
    distances = jnp.full(5 * model.clusters, model.decorrelation_m)
    normal = gaussian_fields(small, distances, centre_m[:2], age).reshape(5, -1)
    scattered = np.arange(model.clusters) >= los

    delay = -jnp.log(ndtr(normal[0]).clip(1e-6)) * scattered
    power = jnp.exp(-delay * (umi.DELAY_SCALING[los] - 1)) * scattered
    k = 10 ** (wanted.k_db / 10)
    power = (power / power.sum() + k * ~scattered) / (1 + k)
    excess_m = (delay - delay.min()) * LIGHT_M_PER_S * 10**wanted.ds / _spread(delay, power)

    spreads = jnp.minimum(jnp.deg2rad(10 ** jnp.stack(wanted[1:5])), WIDEST)[:, None]
    turn = (2 * ndtr(normal[1:]) - 1) * scattered
    turn -= (not los) * (power * turn).sum(-1, keepdims=True)
    for _ in range(2):  # the second stretch makes up for what the first lost by clipping
        turn = (turn * spreads / _spread(turn, power)).clip(-FARTHEST[:, None], FARTHEST[:, None])
    ground_m = jnp.linalg.norm(centre_m[:2])
    azimuth, elevation = jnp.arctan2(centre_m[1], centre_m[0]), jnp.arctan2(centre_m[2], ground_m)
    tilt = umi.departure_tilt(los, ground_m).clip(max=-elevation)
    departure = to_direction(azimuth + turn[0], elevation + tilt + turn[2])
    arrival = to_direction(azimuth + jnp.pi + turn[1], turn[3] - elevation)

    # The scatterer lies where one bounce would give the path its length.
    length_m = jnp.linalg.norm(centre_m) + excess_m
    reach_m = (length_m**2 - centre_m @ centre_m) / (2 * (length_m + arrival @ centre_m) + 1e-3)
    reach_m = reach_m.clip(NEAREST_SCATTERER * model.segment_m[not los], None)
    # Buildings decide the line of sight, so it does not age.
    draw = gaussian_fields(state, jnp.array([umi.LOS_CORRELATION_M]), centre_m[:2], 0 * age)[0]
    sight = (0.5 + 50 * (umi.los_probability(ground_m) - ndtr(draw))).clip(0, 1)
    sight = jnp.where(ground_m <= 18, 1.0, sight)
    power *= 10 ** (wanted.shadowing_db / 10)
    return Segment(power, excess_m, departure, centre_m + reach_m[:, None] * arrival, sight)


def _around(length_m: float, overlap: float, position_m: Array) -> tuple[Array, Array]:
    """The centres [4, 3] of the segments around a place, and their shares of its power."""
    cell = jnp.floor(position_m[:2] / length_m - 0.5)
    across = position_m[:2] / length_m - 0.5 - cell
    fade = jnp.sin(jnp.pi / 2 * (0.5 + (across - 0.5) / overlap).clip(0, 1)) ** 2
    centres = jnp.column_stack([(cell + CORNERS + 0.5) * length_m, jnp.full(4, position_m[2])])
    return centres, jnp.where(CORNERS, fade, 1 - fade).prod(axis=1)


def _drifted(
    key: PRNGKeyArray, model: Geometric, frequency_hz: float, los: bool, at_m: Array, age: Array
) -> tuple[Paths, Array, Array]:
    """The paths [4, cluster] of the segments around a place, their shares, and their sight."""
    centres, share = _around(model.segment_m[not los], model.overlap, at_m)
    drawn = jax.vmap(lambda centre: segment(key, model, frequency_hz, los, centre, age))(centres)
    scattered, distance_m = np.arange(model.clusters) >= los, jnp.linalg.norm(at_m)
    there, here = (
        jnp.linalg.norm(drawn.scatterer_m - x, axis=-1) for x in (centres[:, None], at_m)
    )
    length_m = jnp.linalg.norm(centres, axis=-1)[:, None] + drawn.excess_m + here - there
    length_m = jnp.where(scattered, jnp.maximum(length_m, distance_m), distance_m)
    distances = jnp.full(model.clusters, model.decorrelation_m)
    shadowing = gaussian_fields(jax.random.fold_in(key, 2 + los), distances, at_m[:2], age)
    gain_db = umi.CLUSTER_SHADOWING_DB * shadowing * scattered
    gain_db -= umi.path_loss_db(los, frequency_hz, distance_m)
    phase = -2 * jnp.pi * (length_m * (frequency_hz / LIGHT_M_PER_S) % 1)
    paths = Paths(
        jnp.sqrt(drawn.power) * 10 ** (gain_db / 20) * jnp.exp(1j * phase),
        length_m / LIGHT_M_PER_S,
        jnp.where(scattered[:, None], drawn.departure, _unit(at_m)),
        jnp.where(scattered[:, None], _unit(drawn.scatterer_m - at_m), -_unit(at_m)),
    )
    return paths, share, drawn.sight


@partial(jax.jit, static_argnames=("model", "frequency_hz"))
def paths_at(
    key: PRNGKeyArray, model: Geometric, frequency_hz: float, offset_m: Array, time_s: Array
) -> tuple[Paths, Array]:
    """The strongest paths [slot, path] at places [slot, 3], and which places have line of sight."""

    def one(at_m: Array, age: Array) -> tuple[Paths, Array]:
        clear, share, sight = _drifted(key, model, frequency_hz, True, at_m, age)
        hidden, hidden_share, _ = _drifted(key, model, frequency_hz, False, at_m, age)
        share *= sight
        weight = jnp.concatenate([share, hidden_share * (1 - share.sum()).clip(0)])
        both = jax.tree.map(lambda *x: jnp.concatenate(x), clear, hidden)
        gain = both.gain * jnp.sqrt(weight)[:, None]
        # The four direct paths are one and the same, so their powers add.
        direct = jnp.linalg.norm(gain[:4, 0]) * jnp.exp(1j * jnp.angle(clear.gain[0, 0]))
        both = both._replace(gain=gain.at[:4, 0].set(0).at[0, 0].set(direct))
        both = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), both)
        return both.take(jax.lax.top_k(jnp.abs(both.gain), KEPT_PATHS)[1]), share.sum() > 0.5

    return jax.vmap(one)(offset_m, time_s / model.ageing_s)
