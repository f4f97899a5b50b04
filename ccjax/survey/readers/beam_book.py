"""The optional beam book: a table of each beam's id and angles."""

import re
from pathlib import Path

import numpy as np

from ccjax.base.errors import InputError
from ccjax.radio.beams import BeamBook, Side, linear_side
from ccjax.survey.readers.delimited import Sheet, read_sheet

# Patterns for the plain names of a beam book's columns.
ID = r"(beam_?)?(id|number|no)|beam(_?index)?"
AZIMUTH = r"(az|azimuth|angle)(_angle)?(_deg|_degrees)?"
ELEVATION = r"(el|elev|elevation)(_angle)?(_deg|_degrees)?"


def _column(sheet: Sheet, pattern: str) -> np.ndarray:
    column = sheet.find(pattern)
    values = np.zeros(len(sheet.line)) if column is None else sheet.numbers(column)
    if column is not None and not np.isfinite(values).all():
        raise sheet.fault(int(np.isfinite(values).argmin()), column, "it is empty")
    return values


def _side(sheet: Sheet, rows: np.ndarray, end: str, beams: int, named: np.ndarray | None) -> Side:
    """Beams by elevation and then azimuth, if they make equal rows; otherwise by azimuth."""
    ids, azimuth, elevation = (_column(sheet, name)[rows] for name in (ID, AZIMUTH, ELEVATION))
    if len(np.unique(ids)) < len(ids) or (ids % 1).any():
        raise InputError(
            f"{sheet.path}: the ids of the {end} beams should be distinct whole numbers"
        )
    at = np.argsort(ids)
    if named is not None and np.isin(named, ids).all():
        at = at[np.isin(ids[at], named)]
    elif len(ids) != beams or (named is not None and len(np.unique(named - ids[at])) > 1):
        raise InputError(
            f"{sheet.path}: its {len(ids)} {end} ids do not match the survey's {beams} {end} beams"
        )
    ids, azimuth, elevation = ids[at].astype(int), azimuth[at], elevation[at]
    counts = np.unique(elevation, return_counts=True)[1]
    planar = len(set(counts)) == 1 and (counts[0] > 1 or np.ptp(azimuth) == 0)
    order = np.lexsort((azimuth, elevation * planar))
    shape = (len(counts), int(counts[0])) if planar else (1, beams)
    return Side(shape, order, ids[order], azimuth[order], elevation[order])


def read_beam_book(
    path: str | None, beams: tuple[int, int], ids: tuple[np.ndarray, np.ndarray] | None = None
) -> BeamBook:
    """The book for a survey of `beams` (tx, rx). An end that is not listed is a linear array."""
    named = ids or (None, None)
    sides = [linear_side(count) for count in beams]
    sides = [
        side if n is None else side._replace(id=n) for side, n in zip(sides, named, strict=True)
    ]
    if path is not None:

        def is_header(names: list[str]) -> bool:
            return all(any(re.fullmatch(p, name) for name in names) for p in (ID, AZIMUTH))

        sheet = read_sheet(Path(path), is_header, "the columns id and azimuth_deg")
        if (column := sheet.find("side|end")) is not None:
            end = sheet.text(column).str.lower().to_numpy()
            if not (valid := np.isin(end, ("tx", "rx"))).all():
                raise sheet.fault(int(valid.argmin()), column, "it should be tx or rx")
        elif min(beams) > 1:
            raise InputError(f"{path}: both ends have beams, so it needs a column side of tx or rx")
        else:
            end = np.full(len(sheet.line), "tx" if beams[0] > 1 else "rx")
        for i, name in enumerate(("tx", "rx")):
            if (end == name).any():
                sides[i] = _side(sheet, end == name, name, beams[i], named[i])
    return BeamBook(sides[0], sides[1], wrap=False)
