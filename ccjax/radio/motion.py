"""What moves besides the terminal's position: its posture, and the blockers around it."""

import numpy as np

BLOCKER_SIZES_M = np.array([[0.3, 1.7], [4.8, 2.5]])  # width and height: a person, a van
BLOCKER_SPEEDS_MPS = np.array([0.8, 8.0])  # about 3 and 30 km/h
BLOCKER_AREA_M = 40.0  # the side of the square; a blocker further off covers few rays
TERMINAL_HEIGHT_M = 1.5  # the standard's outdoor terminal


def sway(rng: np.random.Generator, time_s: np.ndarray) -> np.ndarray:
    """A smooth random signal in [-1, 1], with periods of 2 to 10 s."""
    period_s, phase = rng.uniform(2, 10, 2), rng.uniform(0, 2 * np.pi, 2)
    return np.sin(2 * np.pi * time_s[:, None] / period_s + phase).mean(axis=1)


def knife_edge(inside_m: np.ndarray, distance_m: np.ndarray, wavelength_m: float) -> np.ndarray:
    """F of TR 38.901 §7.6.4.2, for an edge that overlaps the ray by `inside_m`."""
    detour = np.hypot(distance_m, inside_m) - distance_m
    return np.arctan(np.sign(inside_m) * np.pi / 2 * np.sqrt(np.pi * detour / wavelength_m)) / np.pi


def screen_amplitude(
    arrival: np.ndarray, offset_m: np.ndarray, size_m: np.ndarray, wavelength_m: float
) -> np.ndarray:
    """Amplitude [slot, path] left by a screen standing at `offset_m` [slot, 2], facing each ray."""
    level = np.hypot(arrival[..., 0], arrival[..., 1]).clip(1e-6)
    x, y = offset_m[:, None, 0], offset_m[:, None, 1]
    ahead = (x * arrival[..., 0] + y * arrival[..., 1]) / level
    aside = (x * arrival[..., 1] - y * arrival[..., 0]) / level
    height = TERMINAL_HEIGHT_M + ahead * arrival[..., 2] / level
    overlaps = size_m[0] / 2 - aside, size_m[0] / 2 + aside, size_m[1] - height, height
    left, right, top, bottom = (knife_edge(o, np.abs(ahead), wavelength_m) for o in overlaps)
    return np.where(ahead > 0, 1 - (left + right) * (top + bottom), 1)


def blockage(
    rng: np.random.Generator,
    blockers: int,
    arrival: np.ndarray,
    time_s: np.ndarray,
    position_m: np.ndarray,
    wavelength_m: float,
) -> np.ndarray:
    """Amplitude [slot, path] left by people and vans that cross a square around the terminal."""
    amplitude = np.ones(arrival.shape[:2], np.float32)
    for kind in np.arange(blockers) % 2:
        heading = rng.uniform(0, 2 * np.pi)
        velocity = BLOCKER_SPEEDS_MPS[kind] * np.array([np.cos(heading), np.sin(heading)])
        place = rng.uniform(0, BLOCKER_AREA_M, 2) + time_s[:, None] * velocity - position_m[:, :2]
        offset = place % BLOCKER_AREA_M - BLOCKER_AREA_M / 2
        amplitude *= screen_amplitude(arrival, offset, BLOCKER_SIZES_M[kind], wavelength_m)
    return amplitude
