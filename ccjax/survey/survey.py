"""The Survey: what a site gives a tracker to learn from, measured or simulated."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ccjax.base.errors import InputError
from ccjax.radio.beams import BeamBook, dft_book
from ccjax.radio.paths import Paths
from ccjax.settings import CARRIER_HZ, TERMINAL_HEIGHT_M, Radio, Scene

MAX_PAIRS = 2**16  # sixteen times the paper's largest codebook
MAX_READINGS = 2**31 - 1  # JAX indexes with 32 bits


class Mount(NamedTuple):
    """The carrier, and how the base station is aimed. At rest the terminal faces it."""

    frequency_hz: float = CARRIER_HZ
    bearing_deg: float = 0.0
    downtilt_deg: float = 0.0
    height_m: float = TERMINAL_HEIGHT_M  # of the terminal, above the ground

    @classmethod
    def of(cls, scene: Scene) -> "Mount":
        return cls(**{name: getattr(scene, name) for name in cls._fields})


class Simulation(NamedTuple):
    """Paths, and the radio that will sweep them."""

    paths: Paths
    mount: Mount
    radio: Radio

    @property
    def book(self) -> BeamBook:
        return dft_book(self.radio, self.mount.frequency_hz)


@dataclass(frozen=True)
class Survey:
    """Slots in time order, route after route. Exactly one of `power_db` and `simulation` is set."""

    route: np.ndarray  # [slot], counting from 0
    book: BeamBook
    power_db: np.ndarray | None = None  # [slot, tx, rx] in grid order; NaN is a missing reading
    simulation: Simulation | None = None
    time_s: np.ndarray | None = None
    position_m: np.ndarray | None = None  # [slot, 2 or 3]
    line_of_sight: np.ndarray | None = None
    site_m: np.ndarray | None = None
    name: str = "scene"  # what a message calls it

    @property
    def slots(self) -> int:
        return len(self.route)

    @property
    def steps_s(self) -> np.ndarray:
        """The time from each slot to the next on its route. It is empty if times are unknown."""
        return (
            np.zeros(0) if self.time_s is None else np.diff(self.time_s)[np.diff(self.route) == 0]
        )

    @property
    def slot_s(self) -> float | None:
        """The usual length of a slot, if times are known."""
        return float(np.median(steps_s)) if len(steps_s := self.steps_s) else None

    @property
    def frequency_hz(self) -> float | None:
        """Of a simulated survey. A measured one does not say."""
        return self.simulation.mount.frequency_hz if self.simulation else None

    def with_radio(self, radio: Radio) -> "Survey":
        """The same paths, swept with other arrays or codebooks."""
        if self.simulation is None:
            raise ValueError("A measured survey has the beams that it was measured with.")
        simulation = self.simulation._replace(radio=radio)
        return replace(self, simulation=simulation, book=simulation.book)

    def every(self, period_s: float) -> "Survey":
        """The slots that a tracker with a longer period would see."""
        if not (slot_s := self.slot_s):
            raise InputError("data.period_s: the survey does not say how long its slots are")
        stride = max(round(period_s / slot_s), 1)
        if abs(stride * slot_s / period_s - 1) > 0.05:
            raise InputError(f"data.period_s={period_s:g}: should be a multiple of {slot_s:.3g}")
        start, length = runs(self.route)
        at = (np.arange(self.slots) - start.repeat(length)) % stride == 0
        names = "route", "power_db", "time_s", "position_m", "line_of_sight"
        kept = {name: x[at] for name in names if (x := getattr(self, name)) is not None}
        if self.simulation:
            kept["simulation"] = self.simulation._replace(paths=self.simulation.paths.take(at))
        return replace(self, **kept)


def runs(label: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Start and length of each run of equal labels."""
    start = np.flatnonzero(np.r_[True, label[1:] != label[:-1]][: len(label)])
    return start, np.diff(np.r_[start, len(label)])


def check_size(source: str, slots: int, pairs: int) -> None:
    """Refuse a survey with nothing to track, or one past the limits."""
    if slots < 1 or pairs < 2:
        raise InputError(f"{source}: {slots} slots of {pairs} pairs leave nothing to track")
    if pairs > MAX_PAIRS or slots * pairs > MAX_READINGS:
        raise InputError(
            f"{source}: {slots} slots of {pairs} pairs are past the limits of {MAX_PAIRS} pairs "
            f"and {MAX_READINGS} readings in all"
        )
