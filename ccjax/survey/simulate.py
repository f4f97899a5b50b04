"""True powers and noisy readings of a simulated survey under a condition, chunk by chunk."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from ccjax.radio import motion
from ccjax.radio.arrays import dft_codebook
from ccjax.radio.beams import Grid, realign, rotation
from ccjax.radio.channel import sweep, with_thermal_noise
from ccjax.radio.paths import Paths
from ccjax.settings import LIGHT_M_PER_S, Condition, Radio, Scene
from ccjax.survey.survey import Survey, runs

CHUNK_READINGS = 2**18  # are swept at once, which keeps the work inside the processor's cache
USUAL_SLOT_S = Scene().slot_s  # for paths that come without times


def disturbances(survey: Survey, condition: Condition, seed: int) -> list[np.ndarray]:
    """For each slot: what blockers leave of each path, the terminal's yaw, its sensed yaw, and
    the gain offset. Each route draws from a stream of its own."""
    assert survey.simulation is not None
    paths, mount, _ = survey.simulation
    time_s = np.arange(survey.slots) * USUAL_SLOT_S if survey.time_s is None else survey.time_s
    position = np.zeros((survey.slots, 2)) if survey.position_m is None else survey.position_m
    wavelength_m = LIGHT_M_PER_S / mount.frequency_hz
    routes = []
    for route, (start, length) in enumerate(zip(*runs(survey.route), strict=True)):
        rng, at = np.random.default_rng([seed, route]), slice(start, start + length)
        offset_db = np.full(length, rng.normal() * (condition.gain_offset_db or 0))
        yaw = np.deg2rad(condition.rotation_deg) * motion.sway(rng, time_s[at])
        # A sway has a standard deviation of one half.
        error = np.deg2rad(condition.posture_error_deg) * 2 * motion.sway(rng, time_s[at])
        route_of = paths.take(at), time_s[at], position[at], mount.height_m, wavelength_m
        left = motion.blockage(rng, condition.blockers, condition.vehicle_height_m, *route_of)
        routes.append((left, yaw + error, yaw * condition.posture_compensation, offset_db))
    return [np.concatenate(field) for field in zip(*routes, strict=True)]


@partial(jax.jit, static_argnames=("radio", "frequency_hz", "grid", "wide"))
def _snr(
    paths: Paths, rx_beam: Array | None, radio: Radio, frequency_hz: float, grid: Grid, wide: bool
) -> Array:
    """Linear SNR [slot, pair] of the narrow pairs, or of the wide ones."""
    group = (grid.sector if wide else np.ones(4, int)).reshape(2, 2).tolist()
    books = dft_codebook(radio.tx, tuple(group[0])), dft_codebook(radio.rx, tuple(group[1]))
    # The link budget goes in first, which keeps the squares of weak paths inside float32.
    budget = 10 ** ((radio.power_dbm - radio.noise_dbm) / 20)
    snr = sweep(paths._replace(gain=paths.gain * budget), radio, frequency_hz, *books)
    if rx_beam is not None and not wide:
        snr = jnp.take_along_axis(snr, rx_beam[:, None], axis=2)
    return snr.reshape(len(snr), -1)


@jax.jit
def _read(key: Array, slot: Array, snr: Array, offset_db: Array, error_db: float) -> Array:
    """Readings in dB. A slot's noise depends on its number alone, not on its chunk."""

    def one(slot: Array, snr: Array) -> Array:
        thermal, reading = jax.random.split(jax.random.fold_in(key, slot))
        error = error_db * jax.random.normal(reading, snr.shape)
        return 10 * jnp.log10(with_thermal_noise(thermal, snr) + 1e-12) + error

    return jax.vmap(one)(slot, snr) + offset_db[:, None]


def simulate(
    survey: Survey, slots: np.ndarray, condition: Condition, seed: int, wide: bool = False
) -> Iterator[tuple[Array, Array]]:
    """Chunks of (true power, reading) in dBm, each [slot, pair], over `slots`.

    With `wide`, readings of the wide pairs follow those of the narrow ones. The last chunk is
    padded, so that all have one shape.
    """
    assert survey.simulation is not None
    paths, mount, radio = survey.simulation
    left, yaw, sensed_yaw, offset_db = disturbances(survey, condition, seed)
    bearing, grid = np.deg2rad(mount.bearing_deg), survey.book.grid
    tx_frame = np.float32(rotation(bearing, np.deg2rad(mount.downtilt_deg)))
    size = int(np.clip(CHUNK_READINGS // grid.pairs, 16, 256))
    for first in range(0, len(slots), size):
        at = slots[np.arange(first, first + size).clip(max=len(slots) - 1)]
        gain, delay_s, departure, arrival = paths.take(at)
        rx_frame = np.float32(rotation(bearing + np.pi + yaw[at]))
        local = Paths(gain * left[at], delay_s, departure @ tx_frame, arrival @ rx_frame)
        rx_beam = realign(survey.book.rx, rotation(sensed_yaw[at])) if sensed_yaw.any() else None
        snr = [
            _snr(local, rx_beam, radio, mount.frequency_hz, grid, w)
            for w in (False, True)[: 1 + wide]
        ]
        noise = offset_db[at] + radio.noise_dbm, condition.reading_error_db or 0.0
        parts = [_read(jax.random.key(2 * seed + i), at, s, *noise) for i, s in enumerate(snr)]
        reading = jnp.concatenate(parts, axis=1)
        if step := condition.reading_step_db:
            reading = jnp.round(reading / step) * step
        yield 10 * jnp.log10(snr[0] + 1e-12) + radio.noise_dbm, reading
