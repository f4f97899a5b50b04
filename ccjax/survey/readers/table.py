"""A survey as a table: a row for each slot, and a column for each beam or pair."""

import re

import numpy as np
import pandas as pd

from ccjax.base.errors import InputError
from ccjax.survey.readers.delimited import Sheet, plain
from ccjax.survey.readers.recording import Recording, east_north
from ccjax.survey.survey import check_size

# Patterns for the plain names of a survey's columns.
QUANTITY = r"(?:(?:power|pwr|rsrp|rssi|rss|snr)_?)?"
BEAMS = r"(?:(?:beam|b|power|pwr)_?(?P<one>\d{1,9})|(?P<ends>(?:[tr]x_?(?:beam_?)?\d{1,9}_?){1,2}))"
BEAM_COLUMN = re.compile(rf"{QUANTITY}{BEAMS}_?{QUANTITY}(?P<unit>dbm|db|linear|lin|mw|w)?")
ROUTE = r"(route|pass|seq|sequence|track|trajectory|trip|run)(_?(id|index|no|number|name))?"
TIME = r"(time|t|time_?stamp|date_?time)(_(s|sec|seconds|ms|us|ns|utc))?"
SECONDS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9}
AXES = "x|east|easting", "y|north|northing"
DEGREES = r"(gps_)?(lat|latitude)(_deg)?", r"(gps_)?(lon|lng|long|longitude)(_deg)?"


def has_beams(names: list[str]) -> bool:
    """Whether plain names are those of a survey's header."""
    return sum(bool(BEAM_COLUMN.fullmatch(name)) for name in names) >= 2


def _beam_columns(sheet: Sheet) -> tuple[dict[tuple[int, int], int], str | None]:
    """The column of each (tx id, rx id), and the unit that their names state."""
    columns: dict[tuple[int, int], int] = {}
    units, kinds = set(), set()
    for column, name in enumerate(sheet.names):
        if match := BEAM_COLUMN.fullmatch(plain(name)):
            ends = dict(re.findall(r"([tr])x\D*(\d+)", match["ends"] or "")) or {"t": match["one"]}
            pair = int(ends.get("t", 0)), int(ends.get("r", 0))
            kinds.add(frozenset(ends))
            if len(kinds) > 1:
                raise InputError(
                    f"{sheet.path}: column {name!r} is not named like the beams before it"
                )
            if columns.setdefault(pair, column) != column:
                raise InputError(
                    f"{sheet.path}: the columns {sheet.names[columns[pair]]!r} and "
                    f"{name!r} are one beam"
                )
            if unit := match["unit"]:
                units.add("db" if unit.startswith("db") else "linear")
        elif re.fullmatch(r"(beam|[tr]x)_?\d+_.+", plain(name)):
            raise InputError(
                f"{sheet.path}: column {name!r} looks like a beam, but its ending is no unit"
            )
    if len(units) > 1:
        raise InputError(f"{sheet.path}: some beam columns are in dB and some are linear")
    return columns, next(iter(units), None)


def _time_s(sheet: Sheet) -> np.ndarray | None:
    if (column := sheet.find(TIME)) is None or sheet.cells[column].isna().all():
        return None
    first = str(sheet.cells[column].dropna().iloc[0])
    if ":" not in first:
        return sheet.numbers(column) * SECONDS.get(plain(sheet.names[column]).split("_")[-1], 1)
    text = sheet.text(column).str.replace(",", ".")
    dated = text.where(text.str.match(r"\d{4}"), "2000-01-01 " + text)
    time = pd.to_datetime(dated, format="ISO8601", utc=True, errors="coerce")
    if time.isna().any():
        row = int(time.isna().argmax())
        raise sheet.fault(
            row,
            column,
            f"{text.iloc[row][:40]!r} should be seconds, or a time such as 2026-03-31 14:05:09.2",
        )
    return (time - time.min()).dt.total_seconds().to_numpy()


def _position_m(sheet: Sheet) -> np.ndarray | None:
    metres = [sheet.find(rf"((pos|position)_?)?({axis})(_m)?") for axis in AXES]
    for columns in (metres, [sheet.find(name) for name in DEGREES]):
        values = [sheet.numbers(column) for column in columns if column is not None]
        if len(values) == 2 and np.isfinite(np.stack(values)).any(axis=1).all():
            return (
                np.column_stack(values)
                if columns is metres
                else east_north(np.column_stack(values))
            )
    return None


def table_recording(sheet: Sheet) -> Recording:
    """Read a sheet that has beam columns. A pair with no column is missing throughout."""
    columns, unit = _beam_columns(sheet)
    (tx_ids, tx), (rx_ids, rx) = (
        np.unique(ids, return_inverse=True) for ids in zip(*columns, strict=True)
    )
    check_size(str(sheet.path), len(sheet.line), len(tx_ids) * len(rx_ids))
    power = np.full((len(tx_ids), len(rx_ids), len(sheet.line)), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for i, j, column in zip(tx, rx, columns.values(), strict=True):
            power[i, j] = sheet.numbers(column)
    route = None if (at := sheet.find(ROUTE)) is None else sheet.text(at).str.lower().to_numpy()
    power = np.moveaxis(power, 2, 0)
    return Recording(
        sheet.path,
        power,
        unit,
        route,
        _time_s(sheet),
        _position_m(sheet),
        (tx_ids, rx_ids),
        sheet.line,
    )
