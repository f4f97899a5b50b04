"""The propagation paths of each slot (eq. 1), as plain arrays in the world frame."""

from typing import Any, NamedTuple

import numpy as np


class Paths(NamedTuple):
    """Paths between isotropic elements, strongest first. Unused places have zero gain."""

    gain: Any  # complex [slot, path]: amplitude at baseband, so with the carrier's phase in it
    delay_s: Any  # [slot, path]
    departure: Any  # [slot, path, 3]: unit vector from the base station along the path
    arrival: Any  # [slot, path, 3]: unit vector from the terminal back along the path

    def take(self, slots: Any) -> "Paths":
        """The paths of some slots."""
        return Paths(*(field[slots] for field in self))


def to_angles(direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth (anticlockwise from +x) and elevation (up from the horizon), in radians."""
    x, y, z = np.moveaxis(direction, -1, 0)
    return np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))


def to_direction(azimuth: Any, elevation: Any) -> Any:
    """The inverse of `to_angles`, for NumPy or JAX arrays."""
    xp = azimuth.__array_namespace__()
    ring = xp.cos(elevation)
    return xp.stack([ring * xp.cos(azimuth), ring * xp.sin(azimuth), xp.sin(elevation)], axis=-1)


def gather_paths(slot: np.ndarray, listed: Paths, slots: int) -> Paths:
    """Arrange a flat list of paths, each belonging to `slot`, by slot and by strength."""
    order = np.lexsort((-np.abs(listed.gain), slot))
    slot = slot[order]
    rank = np.arange(len(slot)) - np.searchsorted(slot, slot)
    fields: list[np.ndarray] = []
    for field, dtype in zip(listed, (np.complex64, *[np.float32] * 3), strict=True):
        fields.append(np.zeros((slots, rank.max(initial=0) + 1, *field.shape[1:]), dtype))
        fields[-1][slot, rank] = field[order]
    return Paths(*fields)
