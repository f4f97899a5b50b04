"""A few routes of a run's readings, so that export needs nothing but the run's folder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.episodes import Episodes
from ccjax.survey.readers.npz import write_npz
from ccjax.survey.survey import runs
from ccjax.survey.sweeps import Sweeps

SLOTS = 512  # a few routes, which export replays in seconds
READINGS = 2**20  # fewer slots are kept of a large codebook, so that the file stays at 4 MB


class Sample(NamedTuple):
    routes: list[np.ndarray]  # each [slot, tx, rx], in the user's beam numbers
    frequency_hz: float
    period_s: float | None = None  # of the survey's slots


def first_readings(sweeps: Sweeps, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The readings [slot, tx, rx] of the first few of some rows, and their routes."""
    row, pair = row[: min(SLOTS, READINGS // sweeps.grid.pairs)], np.arange(sweeps.grid.pairs)
    return sweeps.book.as_surveyed(sweeps.power_db(row[:, None], pair)), sweeps.route[row]


def by_route(power_db: np.ndarray, route: np.ndarray) -> list[np.ndarray]:
    return np.split(power_db, runs(route)[0][1:])


def save_sample(
    folder: Path, episodes: Episodes, frequency_hz: float, period_s: float | None
) -> None:
    """Write the first readings of some episodes."""
    readings = first_readings(episodes.sweeps, np.flatnonzero(episodes.rows))
    write_npz(folder / "sample.npz", *readings, frequency_hz=frequency_hz, period_s=period_s or 0.0)


def load_sample(folder: str | Path) -> Sample:
    """What `save_sample` wrote."""
    with np.load(Path(folder) / "sample.npz") as file:
        routes = by_route(file["power_db"], file["route"])
        period_s = float(file.get("period_s", 0)) or None
        return Sample(routes=routes, frequency_hz=float(file["frequency_hz"]), period_s=period_s)
