"""The optional beam book: a table of each beam's id and angles."""

import re
from pathlib import Path

import numpy as np

from ccjax.base.errors import InputError
from ccjax.radio.beams import BeamBook, Side, linear_side
from ccjax.survey.readers.delimited import Sheet, read_sheet

ENDS = "tx", "rx"
# Patterns for the plain names of a beam book's columns.
ID = r"(beam_?)?(id|number|no)|beam(_?index)?"
AZIMUTH = r"(az|azimuth|angle)(_angle)?(_deg|_degrees)?"
ELEVATION = r"(el|elev|elevation)(_angle)?(_deg|_degrees)?"


def _column(sheet: Sheet, pattern: str, rows: np.ndarray) -> np.ndarray:
    column = sheet.find(pattern)
    values = np.zeros(len(sheet.line)) if column is None else sheet.numbers(column)
    if column is not None and (empty := rows & ~np.isfinite(values)).any():
        raise sheet.fault(int(empty.argmax()), column, "it is empty")
    return values[rows]


def _has_angles(sheet: Sheet, rows: np.ndarray) -> bool:
    column = sheet.find(AZIMUTH)
    return column is not None and bool(np.isfinite(sheet.numbers(column)[rows]).any())


def _side(sheet: Sheet, rows: np.ndarray, end: str, beams: int, named: np.ndarray | None) -> Side:
    """Beams by elevation and then azimuth, if they make equal rows; otherwise by azimuth."""
    ids, azimuth, elevation = (_column(sheet, name, rows) for name in (ID, AZIMUTH, ELEVATION))
    if len(np.unique(ids)) < len(ids) or (ids % 1).any():
        raise InputError(
            f"{sheet.path}: the ids of the {end} beams should be distinct whole numbers"
        )
    at = np.argsort(ids)
    if named is not None and np.isin(named, ids).all():
        at = at[np.isin(ids[at], named)]
    elif len(ids) != beams or (named is not None and len(np.unique(named - ids[at])) > 1):
        raise InputError(
            f"{sheet.path}: its {len(ids)} {end} ids do not match the {beams} {end} beams"
        )
    ids, azimuth, elevation = ids[at].astype(int), azimuth[at], elevation[at]
    counts = np.unique(elevation, return_counts=True)[1]
    planar = len(set(counts)) == 1 and (counts[0] > 1 or np.ptp(azimuth) == 0)
    order = np.lexsort((azimuth, elevation * planar))
    shape = (len(counts), int(counts[0])) if planar else (1, beams)
    return Side(shape, order, ids[order], azimuth[order], elevation[order])


def _listed(path: str, beams: tuple[int, int] | None) -> tuple[Sheet, np.ndarray]:
    """A book's table, and the end that each of its rows belongs to."""

    def is_header(names: list[str]) -> bool:
        return all(any(re.fullmatch(p, name) for name in names) for p in (ID, AZIMUTH))

    sheet = read_sheet(Path(path), is_header, "the columns id and azimuth_deg")
    if (column := sheet.find("side|end")) is not None:
        end = sheet.text(column).str.lower().to_numpy()
        if not (valid := np.isin(end, ENDS)).all():
            raise sheet.fault(int(valid.argmin()), column, "it should be tx or rx")
        return sheet, end
    if beams and min(beams) > 1:
        raise InputError(f"{path}: both ends have beams, so it needs a column side of tx or rx")
    return sheet, np.full(len(sheet.line), "rx" if beams and beams[0] == 1 else "tx")


def read_beam_book(
    path: str | None,
    beams: tuple[int, int] | None,
    ids: tuple[np.ndarray, np.ndarray] | None = None,
) -> BeamBook:
    """The book for `beams` (tx, rx). An end that is given no angles is a linear array.

    Without `beams`, each end has as many as the book lists, or else one.
    """
    sheet, end = (None, np.array([], str)) if path is None else _listed(path, beams)
    sides = []
    for index, name in enumerate(ENDS):
        rows, named = end == name, ids[index] if ids else None
        count = beams[index] if beams else max(int(rows.sum()), 1)
        if sheet is not None and _has_angles(sheet, rows):
            sides.append(_side(sheet, rows, name, count, named))
        else:
            side = linear_side(count)
            sides.append(side if named is None else side._replace(id=named))
    return BeamBook(sides[0], sides[1], wrap=False)
