"""A DeepSense 6G scenario as it is downloaded: an index that points at a file for each slot."""

import re
from pathlib import Path

import numpy as np

from ccjax.base.errors import InputError
from ccjax.survey.readers.delimited import Sheet, plain, read_text
from ccjax.survey.readers.recording import Recording, east_north

POWER = r"unit1_pwr(_60ghz|\d*)"  # the index's columns of power files, in any scenario
DAY_S = 86_400


def has_power_files(names: list[str]) -> bool:
    """Whether plain names are those of a scenario's index."""
    return any(re.fullmatch(POWER, name) for name in names)


def find_index(folder: Path) -> Path:
    """The one `scenario*.csv` nearest the top of a folder."""
    for depth in range(3):
        files = folder.glob("*/" * depth + "*")
        found = sorted(p for p in files if re.fullmatch(r"scenario.*\.csv", p.name.lower()))
        whole = [p for p in found if not re.search("train|val|test", p.stem.lower())] or found
        if len(whole) == 1:
            return whole[0]
        if whole:
            names = ", ".join(str(p.relative_to(folder)) for p in whole)
            raise InputError(f"{folder}: it holds {names}; set data.path to one of them")
    raise InputError(f"{folder}: no DeepSense index such as scenario9.csv in this folder")


def _numbers_in(path: Path) -> np.ndarray:
    text = read_text(path)
    try:
        return np.array(text.replace(",", " ").split(), float)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _files(sheet: Sheet, column: int) -> list[Path]:
    return [sheet.path.parent / name.replace("\\", "/") for name in sheet.text(column)]


def _powers(sheet: Sheet, column: int) -> np.ndarray:
    files = _files(sheet, column)
    rows = [_numbers_in(path) for path in files]
    beams = int(np.bincount([len(row) for row in rows]).argmax())
    for path, row in zip(files, rows, strict=True):
        if len(row) != beams:
            raise InputError(
                f"{path}: {len(row)} powers where the others have {beams}; it is cut off"
            )
    return np.array(rows)


def _position_m(sheet: Sheet) -> np.ndarray | None:
    """From the calibrated positions if they are there. A position's file may be absent."""
    for name in ("unit2_loc_cal", "unit2_loc", "unit2_gps1"):
        if (column := sheet.find(name)) is not None and sheet.cells[column].notna().all():
            rows = [_numbers_in(p)[:2] if p.is_file() else () for p in _files(sheet, column)]
            degrees = np.array([row if len(row) == 2 else [np.nan] * 2 for row in rows])
            if np.isfinite(degrees).mean() > 0.5:
                return east_north(degrees)
    return None


def _time_s(sheet: Sheet) -> np.ndarray | None:
    """Seconds from stamps such as ['16-45-05-799'], where the last field counts milliseconds."""
    if (column := sheet.find(r"time_?stamp(_utc)?")) is None:
        return None
    parts = sheet.text(column).str.extract(r"(\d+)[-:](\d+)[-:](\d+(?:\.\d+)?)(?:-(\d+))?'?\]?$")
    fields = parts.fillna({3: "0"}).astype(float).to_numpy()
    return None if np.isnan(fields).any() else np.unwrap(fields @ [3600, 60, 1, 1e-3], period=DAY_S)


def scenario_recording(sheet: Sheet, array: int | None) -> Recording:
    """Read an index. Several arrays make one long row of beams, unless `array` picks one."""
    columns = sorted(
        (plain(name), i) for i, name in enumerate(sheet.names) if has_power_files([plain(name)])
    )
    if array is not None:
        if array > len(columns):
            raise InputError(f"data.array={array}: {sheet.path} has {len(columns)} arrays")
        columns = columns[array - 1 : array]
    power = np.concatenate([_powers(sheet, column) for _, column in columns], axis=1)
    route = None if (at := sheet.find("seq_index")) is None else sheet.text(at).to_numpy()
    time_s = _time_s(sheet)
    if time_s is not None and route is not None:
        # The index is in time order; where its stamps disagree, it is they that are wrong.
        time_s = None if ((np.diff(time_s) < 0) & (route[1:] == route[:-1])).any() else time_s
    return Recording(
        sheet.path, power[..., None], "linear", route, time_s, _position_m(sheet), line=sheet.line
    )
