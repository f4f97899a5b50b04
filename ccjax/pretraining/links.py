"""Links to pretrain on: each site is swept with several radios, under random conditions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from ccjax.radio.beams import BeamBook, linear_side
from ccjax.raytrace.survey import scene_survey
from ccjax.settings import Condition, Panel, Radio, Scene
from ccjax.survey.simulate import simulate
from ccjax.survey.survey import Survey, runs
from ccjax.survey.sweeps import Sweeps, Truth, take_sweeps

LARGE = ((1, 64, 1), (1, 16, 1)), ((1, 64, 1), (1, 16, 1)), ((1, 32, 1), (1, 32, 1))
"""The two ends, each as its rows, columns and oversampling."""
MEDIUM = (
    ((4, 16, 1), (2, 4, 1)),
    ((8, 8, 1), (1, 8, 1)),
    ((1, 32, 1), (1, 8, 1)),
    ((1, 16, 2), (1, 8, 2)),
    ((1, 16, 4), (1, 4, 1)),
    ((4, 8, 2), (1, 1, 1)),
    ((2, 8, 1), (2, 8, 1)),
    ((1, 64, 2), (1, 4, 1)),
)
SMALL = (
    ((1, 16, 1), (1, 4, 1)),
    ((1, 8, 1), (1, 1, 1)),
    ((1, 64, 1), (1, 1, 1)),
    ((1, 8, 1), (1, 8, 1)),
    ((1, 1, 1), (1, 32, 1)),
    ((8, 8, 1), (1, 1, 1)),
    ((1, 16, 2), (1, 2, 1)),
    ((1, 4, 1), (1, 4, 1)),
)
SECTORS = (16, 6, 64), (16, 4, 48), (8, 8, 48), (32, 3, 64), (16, 3, 32), (16, 8, 64)
"""Beam books that cover a sector: the array's columns, its oversampling, and the beams kept."""
KINDS = "large", "medium", "small", "sector", "faint_sector"
LEAKS = 3  # stray lobes of each beam in a book, which a real array's errors give it


class SweptLink(NamedTuple):
    sweeps: Sweeps
    truth: Truth


def _aimed(site: Scene, radio: Radio, rng: np.random.Generator, spread_deg: float) -> Survey:
    """The site's survey, with the base station aimed about at the routes that it can see."""
    survey = scene_survey(site, radio)
    assert survey.position_m is not None and survey.simulation is not None
    toward = (survey.position_m - survey.site_m)[survey.line_of_sight, :2]
    east, north = (toward / np.linalg.norm(toward, axis=1, keepdims=True)).sum(axis=0)
    bearing_deg = np.rad2deg(np.arctan2(north, east)) + rng.normal(0, spread_deg)
    mount = survey.simulation.mount._replace(bearing_deg=float(bearing_deg))
    return replace(survey, simulation=survey.simulation._replace(mount=mount))


def _panel(rows: int, columns: int, oversampling: int) -> Panel:
    return Panel(rows=rows, columns=columns, oversampling=oversampling)


def _condition(rng: np.random.Generator) -> Condition:
    """Mostly the default, and otherwise one of the ways in which a link is harder."""
    harder = [
        {},
        {"reading_error_db": rng.uniform(0.1, 1.5)},
        {"reading_step_db": 1.0},
        {"blockers": 8, "vehicle_height_m": 2.5},
        {"rotation_deg": 30, "posture_error_deg": 2},
        {"rotation_deg": 20, "posture_compensation": False},
    ]
    return Condition.model_validate(harder[rng.choice(6, p=[0.4, 0.2, 0.05, 0.15, 0.1, 0.1])])


def _as_metered(
    power: Float[np.ndarray, "slot beam"], snr_db: float, rng: np.random.Generator
) -> Float[np.ndarray, "slot beam"]:
    """Linear powers as a testbed records them, in dB.

    Its beams have stray lobes and uneven gains, and its meter averages many samples, so that noise
    is a steady floor. That floor lies `snr_db` under the median of the best pair.
    """
    beams = power.shape[1]
    mixing = np.eye(beams) * 10 ** (rng.normal(0, rng.uniform(0, 0.08), beams))
    for shift in rng.integers(1, beams, LEAKS):
        mixing += np.roll(np.eye(beams), shift, 1) * rng.uniform(0, 0.25) * rng.random(beams) ** 2
    power = power @ mixing
    floor = np.median(power.max(axis=1)) / 10 ** (snr_db / 10)
    return 10 * np.log10(power + floor) + rng.normal(0, rng.uniform(0.03, 0.45), power.shape)


def _sector(
    site: Scene, sector: tuple[int, ...], faint: bool, rng: np.random.Generator, seed: int
) -> SweptLink:
    """A one-sided beam book, scored like a measured survey: against its own readings."""
    columns, oversampling, beams = sector
    tx, rx = _panel(1, columns, oversampling), _panel(1, 1, 1)
    survey = _aimed(site, Radio(tx=tx, rx=rx, bandwidth_hz=rng.choice([0, 2e7, 1e8])), rng, 15)
    condition = Condition(blockers=int(rng.choice([0, 0, 4])), vehicle_height_m=2.5).resolved(True)
    chunks = simulate(survey, np.arange(survey.slots), condition, seed)
    true_db = np.concatenate([true_db for true_db, _ in chunks])[: survey.slots].astype(float)
    first = (true_db.shape[1] - beams) // 2
    kept_db = true_db[:, first : first + beams]
    # People record passes through the sector, and mostly in sight of the array.
    inside = kept_db.max(axis=1) > np.maximum(true_db.max(axis=1) - 1, true_db.max() - 45)
    start, length = runs(2 * survey.route + inside)
    row = np.flatnonzero(inside & (length >= 12).repeat(length))
    route = np.unique(np.arange(len(start)).repeat(length)[row], return_inverse=True)[1]
    snr_db = rng.uniform(2, 12) if faint else rng.uniform(12, 30)
    power_db = _as_metered(10 ** (kept_db[row] / 10), snr_db, rng)[..., None]
    book = BeamBook(linear_side(beams), linear_side(1), wrap=False)
    metered = Survey(route=route, book=book, power_db=power_db)
    return SweptLink(*take_sweeps(metered, np.arange(len(row)), Condition()))


def swept_link(site: Scene, kind: str, number: int) -> SweptLink:
    """Link `number` of a kind. Each number gives the next radio, and conditions of its own."""
    rng = np.random.default_rng([number, KINDS.index(kind)])
    if kind.endswith("sector"):
        sector = SECTORS[rng.integers(len(SECTORS))]
        return _sector(site, sector, kind == "faint_sector", rng, number)
    radios = {"large": LARGE, "medium": MEDIUM, "small": SMALL}[kind]
    tx, rx = (_panel(*end) for end in radios[number % len(radios)])
    # Smaller arrays have less gain, and would otherwise be in outage most of the time.
    gain = tx.rows * tx.columns * rx.rows * rx.columns
    power_dbm = 30 + 5 * int(np.log10(1024 / gain) * 2) + int(rng.choice([-5, 0, 0, 5]))
    survey = _aimed(site, Radio(tx=tx, rx=rx, power_dbm=power_dbm), rng, 30)
    if rng.random() < 0.4:  # as when a user gives only the numbers of beams
        survey = replace(survey, book=survey.book._replace(wrap=False))
    return SweptLink(*take_sweeps(survey, np.arange(survey.slots), _condition(rng), number))


def tuning_link(site: Scene, kind: str, number: int) -> SweptLink:
    """The default radio and condition, or a sector of 64 beams. Links of a kind share one grid."""
    rng = np.random.default_rng([number, KINDS.index(kind), 1])
    if kind.endswith("sector"):
        books = [sector for sector in SECTORS if sector[2] == 64]
        return _sector(site, books[number % len(books)], kind == "faint_sector", rng, number)
    survey = _aimed(site, Radio(), rng, 0)
    return SweptLink(*take_sweeps(survey, np.arange(survey.slots), Condition(), number))
