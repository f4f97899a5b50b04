"""How beams are numbered and where they point. Needs NumPy alone, so a rig's host can use it."""

from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ccjax.radio.paths import to_direction
from ccjax.settings import LIGHT_M_PER_S, Panel, Radio

FAR = 2.5  # steps on the grid: a pair further than this from another is on another path


@dataclass(frozen=True)
class Grid:
    """Pairs as points (tx row, tx column, rx row, rx column), numbered in C order.

    The methods take NumPy or JAX arrays. Pair -1 means none.
    """

    shape: tuple[int, ...]
    wrap: bool  # whether the last beam of an axis neighbours the first, as in a DFT codebook

    @property
    def tx_beams(self) -> int:
        return prod(self.shape[:2])

    @property
    def rx_beams(self) -> int:
        return prod(self.shape[2:])

    @property
    def pairs(self) -> int:
        return prod(self.shape)

    @property
    def strides(self) -> np.ndarray:
        return np.array([prod(self.shape[axis + 1 :]) for axis in range(4)], np.int32)

    @property
    def sizes(self) -> np.ndarray:
        return np.array(self.shape, np.int32)

    @property
    def sector(self) -> np.ndarray:
        """Beams along each axis that one wide beam covers: about the root of their number."""
        return (2 ** np.ceil(np.log2(self.shape) / 2)).astype(np.int32)

    @property
    def sectors(self) -> "Grid":
        """The grid of wide beams."""
        return Grid(tuple((-(-self.sizes // self.sector)).tolist()), self.wrap)

    def side_sums(self, by_pair: Any) -> tuple[Any, Any]:
        """Values [pair] summed for each transmit beam, and for each receive beam."""
        by_beam = by_pair.reshape(self.tx_beams, self.rx_beams)
        return by_beam.sum(axis=1), by_beam.sum(axis=0)

    def point(self, pair: Any) -> Any:
        """Coordinates [..., 4] of pairs."""
        return pair[..., None] // self.strides % self.sizes

    def pair(self, point: Any) -> Any:
        """The pairs at coordinates [..., 4], or -1 past an edge."""
        pair = (point % self.sizes * self.strides).sum(-1, dtype=np.int32)
        return pair if self.wrap else (pair + 1) * (point % self.sizes == point).all(-1) - 1

    def move(self, pair: Any, offset: Any) -> Any:
        """The pairs at `offset` [..., 4] from `pair`."""
        return (self.pair(self.point(pair) + offset) + 1) * (pair >= 0) - 1

    def offset(self, start: Any, end: Any) -> Any:
        """The shortest offset [..., 4] from pair `start` to pair `end`."""
        step, half = self.point(end) - self.point(start), self.sizes // 2
        return (step + half) % self.sizes - half if self.wrap else step

    def distance(self, start: Any, end: Any) -> Any:
        """Steps along the grid's axes."""
        return abs(self.offset(start, end)).sum(-1)

    def nearest_offsets(self, count: int) -> np.ndarray:
        """Up to `count` distinct offsets, nearest first, starting with no move at all."""
        reach = [(-(n // 2), (n - 1) // 2) if self.wrap else (1 - n, n - 1) for n in self.shape]
        axes = [np.arange(max(low, -count), min(high, count) + 1) for low, high in reach]
        offsets = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, 4)
        # A step along an axis of few beams is a wider angle, and so is taken less often.
        distance = (offsets**2 * (1 + 1 / self.sizes)).sum(axis=1)
        return offsets[np.argsort(distance, kind="stable")[:count]].astype(np.int32)


class Side(NamedTuple):
    """One end's beams in grid order, that is by elevation and then by azimuth."""

    shape: tuple[int, int]
    index: np.ndarray  # type: ignore[assignment]  # its place in the user's survey, from 0
    id: np.ndarray  # what the user's array calls it
    azimuth_deg: np.ndarray
    elevation_deg: np.ndarray


class BeamBook(NamedTuple):
    """The beams of both ends."""

    tx: Side
    rx: Side
    wrap: bool

    @property
    def grid(self) -> Grid:
        return Grid((*self.tx.shape, *self.rx.shape), self.wrap)

    def indices(self, pair: np.ndarray) -> np.ndarray:
        """The user's (tx, rx) indices [..., 2] of pairs, or -1 for none."""
        tx, rx = np.divmod(pair, len(self.rx.index))
        both = np.stack([self.tx.index[tx % len(self.tx.index)], self.rx.index[rx]], axis=-1)
        return np.where(pair[..., None] >= 0, both, -1)

    def pairs(self, tx: np.ndarray, rx: np.ndarray) -> np.ndarray:
        """The inverse of `indices`."""
        return np.argsort(self.tx.index)[tx] * len(self.rx.index) + np.argsort(self.rx.index)[rx]

    def as_surveyed(self, by_pair: np.ndarray) -> np.ndarray:
        """Values [slot, pair] as [slot, tx, rx], in the user's order."""
        return by_pair[:, self.pairs(*np.indices((self.grid.tx_beams, self.grid.rx_beams)))]


def spacing_wavelengths(panel: Panel, frequency_hz: float) -> float:
    """The element spacing in wavelengths."""
    return 0.5 if panel.spacing_m is None else panel.spacing_m * frequency_hz / LIGHT_M_PER_S


def dft_frequencies(beams: int) -> np.ndarray:
    """Phase step between elements, in cycles, of each DFT beam in angle order (eq. 3)."""
    return (np.arange(beams) - beams // 2) / beams


def dft_side(panel: Panel, frequency_hz: float) -> Side:
    """A panel's DFT beams. Those that point past the horizon of the array are put on it."""
    sines = [
        dft_frequencies(n) / spacing_wavelengths(panel, frequency_hz) for n in panel.beam_shape
    ]
    up, left = (grid.ravel() for grid in np.meshgrid(*sines, indexing="ij"))
    elevation = np.arcsin(up.clip(-1, 1))
    azimuth = np.arcsin((left / np.cos(elevation)).clip(-1, 1))
    index = np.arange(len(up))
    return Side(panel.beam_shape, index, index, np.rad2deg(azimuth), np.rad2deg(elevation))


def dft_book(radio: Radio, frequency_hz: float) -> BeamBook:
    tx, rx = (dft_side(end, frequency_hz) for end in (radio.tx, radio.rx))
    return BeamBook(tx, rx, wrap=True)


def linear_side(beams: int) -> Side:
    """What is assumed without a beam book: one row of beams in angle order."""
    return dft_side(Panel.model_construct(columns=beams), frequency_hz=1.0)


def rotation(yaw: Any, pitch: Any = 0.0, roll: Any = 0.0) -> np.ndarray:
    """Matrices [..., 3, 3] from body to world, for Z-Y-X angles in radians, as in TR 38.901."""
    angles = np.broadcast_arrays(yaw, pitch, roll)
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def realign(side: Side, turn: np.ndarray) -> np.ndarray:
    """For each beam, the beam [..., beam] that takes its place once the array has turned.

    `turn` [..., 3, 3] is the array's rotation since the survey. The whole grid shifts round, by the
    median of what each beam needs. Moving each to its nearest would leave some beams out of reach.
    """
    aim = to_direction(np.deg2rad(side.azimuth_deg), np.deg2rad(side.elevation_deg))
    face = slice(1, 3 if side.shape[0] > 1 else 2)
    wanted, have = (aim @ turn)[..., face], aim[:, face]
    distance = (have**2).sum(-1) - 2 * wanted @ have.T - 1e-9 * np.eye(len(aim))
    axes = zip(np.indices(side.shape).reshape(2, -1), side.shape, strict=True)
    row, column = (
        (at + np.median(at[distance.argmin(axis=-1)] - at, axis=-1, keepdims=True).round()) % size
        for at, size in axes
    )
    return (row * side.shape[1] + column).astype(int)
