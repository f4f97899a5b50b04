"""What moves besides the terminal's position: its posture, and the blockers around it."""

import numpy as np

from ccjax.radio.paths import Paths
from ccjax.settings import LIGHT_M_PER_S

# Table 7.6.4.2-5 of TR 38.901.
PERSON_M = 0.3, 1.7  # width and height
VEHICLE_WIDTH_M = 4.8
BLOCKER_SPEEDS_MPS = 0.8, 8.0  # about 3 and 30 km/h, within the table's limits
BLOCKER_AREA_M = 40.0  # the side of the square; a blocker further off covers few rays
STRAIGHT = 1e-3  # a path that leaves and arrives along one line, to within this, is direct


def sway(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A smooth random signal in [-1, 1], with periods of 2 to 10 s."""
    period_s, phase = rng.uniform(2, 10, 2), rng.uniform(0, 2 * np.pi, 2)
    return np.sin(2 * np.pi * time_s[:, None] / period_s + phase).mean(axis=1)


def knife_edge(
    inside_m: np.ndarray, near_m: np.ndarray, far_m: np.ndarray, wavelength_m: float
) -> np.ndarray:
    """F of eq. 7.6-30, for an edge that overlaps the ray by `inside_m`.

    The edge is `near_m` from the terminal and `far_m` from the base station. For any path but the
    direct one `far_m` is infinite, which gives the equation's second case.
    """
    detour = sum(inside_m**2 / (np.hypot(x, inside_m) + x + 1e-12) for x in (near_m, far_m))
    return np.arctan(np.sign(inside_m) * np.pi / 2 * np.sqrt(np.pi * detour / wavelength_m)) / np.pi


def screen_amplitude(
    arrival: np.ndarray,
    direct_m: np.ndarray,
    centre_m: np.ndarray,
    size_m: tuple[float, float],
    wavelength_m: float,
) -> np.ndarray:
    """Eq. 7.6-29: amplitude [slot, path] left by a screen at `centre_m` from the terminal.

    The screen turns about its centre to face each ray. `direct_m` is the length of a direct path,
    and infinite for any other.
    """
    east, north, up = np.moveaxis(arrival, -1, 0)
    level, (x, y, z) = np.hypot(east, north).clip(1e-6), centre_m.T[..., None]
    ahead, aside = (x * east + y * north) / level, (x * north - y * east) / level
    along, above = ahead * level + z * up, z * level - ahead * up
    ends = np.abs(along), np.abs(direct_m - along), wavelength_m
    across, upright = (
        knife_edge(size / 2 - off, *ends) + knife_edge(size / 2 + off, *ends)
        for size, off in zip(size_m, (aside, above), strict=True)
    )
    return np.where((along > 0) & (along < direct_m), 1 - across * upright, 1)


def blockage(
    rng: np.random.Generator,
    blockers: int,
    vehicle_height_m: float,
    paths: Paths,
    time_s: np.ndarray,
    position_m: np.ndarray,
    height_m: float,
    wavelength_m: float,
) -> np.ndarray:
    """Amplitude [slot, path] left by people and vehicles that cross a square around the terminal.

    This is blockage model B of TR 38.901 §7.6.4.2, for a terminal `height_m` above the ground.
    """
    amplitude = np.ones(paths.gain.shape, np.float32)
    direct = (np.linalg.norm(paths.departure + paths.arrival, axis=-1) < STRAIGHT) & (
        paths.delay_s > 0
    )
    direct_m = np.where(direct, paths.delay_s * LIGHT_M_PER_S, np.inf)
    for kind in np.arange(blockers) % 2:
        heading, size_m = (
            rng.uniform(0, 2 * np.pi),
            (PERSON_M, (VEHICLE_WIDTH_M, vehicle_height_m))[kind],
        )
        velocity = BLOCKER_SPEEDS_MPS[kind] * np.array([np.cos(heading), np.sin(heading)])
        place = rng.uniform(0, BLOCKER_AREA_M, 2) + time_s[:, None] * velocity - position_m[:, :2]
        offset_m = place % BLOCKER_AREA_M - BLOCKER_AREA_M / 2
        centre_m = np.c_[offset_m, np.full(len(time_s), size_m[1] / 2 - height_m)]
        amplitude *= screen_amplitude(paths.arrival, direct_m, centre_m, size_m, wavelength_m)
    return amplitude
