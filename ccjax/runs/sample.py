"""A few routes of a run's readings, so that export needs nothing but the run's folder."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.episodes import Episodes
from ccjax.survey.readers.npz import write_npz
from ccjax.survey.survey import runs

SLOTS = 512  # a few routes, which export replays in seconds
READINGS = 2**20  # fewer slots are kept of a large codebook, so that the file stays at 4 MB


class Sample(NamedTuple):
    routes: list[np.ndarray]  # each [slot, tx, rx], in the user's beam numbers
    frequency_hz: float


def save_sample(folder: Path, episodes: Episodes, frequency_hz: float) -> None:
    """Write the first readings of some episodes."""
    sweeps, grid = episodes.sweeps, episodes.sweeps.grid
    row, pair = (
        np.flatnonzero(episodes.rows)[: min(SLOTS, READINGS // grid.pairs)],
        np.arange(grid.pairs),
    )
    power_db = np.empty((len(row), grid.tx_beams, grid.rx_beams), np.float32)
    power_db[:, *sweeps.book.indices(pair).T] = sweeps.power_db(row[:, None], pair)
    write_npz(folder / "sample.npz", power_db, sweeps.route[row], frequency_hz=frequency_hz)


def load_sample(folder: str | Path) -> Sample:
    """What `save_sample` wrote."""
    with np.load(Path(folder) / "sample.npz") as file:
        routes = np.split(file["power_db"], runs(file["route"])[0][1:])
        return Sample(routes=routes, frequency_hz=float(file["frequency_hz"]))
