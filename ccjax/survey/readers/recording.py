"""What every reader yields, and the checks that turn it into a Survey."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ccjax.base.errors import InputError
from ccjax.settings import PLAUSIBLE_DB, Data
from ccjax.survey.readers.beam_book import read_beam_book
from ccjax.survey.survey import Survey, check_size, runs

EARTH_RADIUS_M = 6_371_000.0  # the mean, which is right to 0.3% anywhere


@dataclass(frozen=True)
class Recording:
    """A file's rows as they stand."""

    path: Path
    power: np.ndarray  # [row, tx, rx]
    unit: str | None  # if the file says
    route: np.ndarray | None = None
    time_s: np.ndarray | None = None
    position_m: np.ndarray | None = None
    ids: tuple[np.ndarray, np.ndarray] | None = None  # if the file names its beams
    line: np.ndarray | None = None  # of each row, in a text file

    def place(self, row: int) -> str:
        return f"{self.path}, " + (f"slot {row}" if self.line is None else f"line {self.line[row]}")


def east_north(degrees: np.ndarray) -> np.ndarray:
    """Metres east and north of the median of some (latitude, longitude) rows."""
    middle = np.nanmedian(degrees, axis=0)
    north, east = np.deg2rad((degrees - middle + 180) % 360 - 180).T * EARTH_RADIUS_M
    return np.column_stack([east * np.cos(np.deg2rad(middle[0])), north])


def _unit(recording: Recording) -> str:
    """The unit that the values leave no doubt about."""
    values = recording.power[np.isfinite(recording.power) & (recording.power > -PLAUSIBLE_DB)]
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if low < -1 or not len(values):
        return "db"
    if low >= 0 and (high <= 1 or high > PLAUSIBLE_DB):
        return "linear"
    raise InputError(
        f"{recording.path}: powers from {low:.4g} to {high:.4g} could be dB or linear; "
        "set data.unit=db or data.unit=linear"
    )


def _decibels(recording: Recording, unit: str | None) -> np.ndarray:
    """Powers in dB. No power at all, and markers such as -999, are missing readings."""
    power = recording.power
    if (unit or recording.unit or _unit(recording)) == "linear":
        if (power < 0).sum() > power.size / 2:
            raise InputError(
                f"{recording.path}: most powers are negative, so not linear; set data.unit=db"
            )
        power = 10 * np.log10(np.where(power > 0, power, np.nan))
    if (huge := (power > PLAUSIBLE_DB) & (power < np.inf)).any():
        row = int(huge.any(axis=(1, 2)).argmax())
        raise InputError(
            f"{recording.place(row)}: {power[huge][0]:.4g} is no power in dB; see data.unit"
        )
    power_db = np.where(np.abs(power) <= PLAUSIBLE_DB, power, np.nan).astype(np.float32)
    if np.isnan(power_db).all():
        raise InputError(f"{recording.path}: every reading is missing")
    return power_db


def slot_order(recording: Recording) -> tuple[np.ndarray, np.ndarray]:
    """Rows by route and then by time, and the route of each, counting from 0."""
    rows, time_s = len(recording.power), recording.time_s
    route = np.zeros(rows, int) if recording.route is None else pd.factorize(recording.route)[0]
    if (route < 0).any():
        raise InputError(f"{recording.place(int(route.argmin()))}: the route is missing")
    order = np.argsort(route, kind="stable")
    if time_s is None:
        return order, route[order]
    if not (timed := np.isfinite(time_s)).all():
        raise InputError(f"{recording.place(int(timed.argmin()))}: the time is missing")
    step = np.diff(time_s[order]) * (np.diff(route[order]) == 0)
    if (step < 0).any():
        by_time = np.lexsort((time_s, route))
        repeats = ((np.diff(time_s[by_time]) == 0) & (np.diff(route[by_time]) == 0)).any()
        if repeats or (recording.route is None and (step > 0).any()):
            place = recording.place(order[int((step < 0).argmax()) + 1])
            raise InputError(
                f"{place}: time runs backwards; sort the rows, or name each one's route"
            )
        order = by_time
    start, length = runs(route[order])
    begins, ends = time_s[order[start]], time_s[order[start + length - 1]]
    earliest = np.argsort(begins, kind="stable")
    if (begins[earliest[1:]] >= ends[earliest[:-1]]).all():  # one clock ran through all routes
        route = np.argsort(earliest)[route]
        order = order[np.argsort(route[order], kind="stable")]
    return order, route[order]


def filled(position_m: np.ndarray | None, route: np.ndarray) -> np.ndarray | None:
    """Positions with their gaps bridged, within a route where it has any. None if all are gaps."""
    if position_m is None or np.isfinite(position_m).all():
        return position_m
    frame = pd.DataFrame(np.where(np.isfinite(position_m), position_m, np.nan))
    if frame.isna().all().any():
        return None
    bridged = frame.groupby(route).transform(lambda c: c.interpolate(limit_direction="both"))
    return bridged.ffill().bfill().to_numpy()


def to_survey(recording: Recording, data: Data) -> Survey:
    """Powers in dB, rows in time order, and beams in angle order."""
    slots, *beams = recording.power.shape
    check_size(str(recording.path), slots, beams[0] * beams[1])
    book = read_beam_book(data.beam_book, (beams[0], beams[1]), recording.ids)
    order, route = slot_order(recording)
    power_db = _decibels(recording, data.unit)[np.ix_(order, book.tx.index, book.rx.index)]
    time_s, position_m = (
        x if x is None else x[order] for x in (recording.time_s, recording.position_m)
    )
    return Survey(route, book, power_db, time_s=time_s, position_m=filled(position_m, route))
