"""What export needs when there is no run: a pretrained tracker, and readings to check it on."""

import jax
import numpy as np
import pandas as pd

from ccjax import environment
from ccjax.base.errors import InputError
from ccjax.evaluation.model import Model
from ccjax.hardware.readings import UnitCheck
from ccjax.radio.beams import BeamBook
from ccjax.settings import PLAUSIBLE_DB
from ccjax.survey.readers.probe_log import read_probes
from ccjax.survey.survey import runs
from ccjax.survey.sweeps import REPORTED, Sweeps
from ccjax.trackers.adaptive.filling import Logged, filled_from_log, filled_from_survey
from ccjax.trackers.adaptive.fit import pretrained

ROUTES, SLOTS = 3, 48  # enough to acquire, move, jump between paths and be audited
PATHS = 3


def _by_slot(probes: pd.DataFrame, book: BeamBook) -> Logged:
    """The strongest readings of each slot. A slot that does not follow the last opens a link."""
    start, count = runs(probes.slot.to_numpy())
    probes = probes.assign(
        at=np.arange(len(start)).repeat(count), pair=book.pairs(*probes[["tx", "rx"]].to_numpy().T)
    )
    heard = probes[probes.power_db.abs() < PLAUSIBLE_DB].drop_duplicates(["at", "pair"])
    heard = heard.sort_values(["at", "power_db"], ascending=[True, False])
    heard = heard.assign(place=heard.groupby("at").cumcount()).query(f"place < {REPORTED}")
    pair, power_db = (np.full((len(start), REPORTED), -1, kind) for kind in ("i4", "f4"))
    pair[heard["at"], heard.place], power_db[heard["at"], heard.place] = heard.pair, heard.power_db
    swept = (count > REPORTED) | (count >= book.grid.pairs)
    return Logged(
        readings=jax.vmap(environment.readings)(*jax.device_put((pair, power_db, swept))),
        probes=count,
        opens=np.diff(probes.slot.to_numpy()[start], prepend=-2) != 1,
    )


def _logged(log: str, book: BeamBook) -> Logged:
    probes = read_probes(log, (book.grid.tx_beams, book.grid.rx_beams))
    if not (probes.power_db.abs() < PLAUSIBLE_DB).any():
        raise InputError(f"log={log}: it has no probe with a reading")
    try:
        UnitCheck()(probes.power_db.to_numpy())
    except InputError as error:
        raise InputError(f"log={log}: {error}") from None
    return _by_slot(probes, book)


def pretrained_model(book: BeamBook, sweeps: Sweeps | None, log: str | None) -> Model:
    """`adaptive`, with whatever a survey and a log can put in its table. It has no curves."""
    tracker, logged = pretrained(book.grid), _logged(log, book) if log else None
    if sweeps is not None:
        tracker = filled_from_survey(tracker, sweeps)
    if logged is not None:
        tracker = filled_from_log(tracker, logged)
    return Model(tracker=tracker, book=book, curve=[], all_in_curve=[])


def made_up_routes(book: BeamBook) -> list[np.ndarray]:
    """Readings [slot, tx, rx] of a few paths that drift over the beams and take turns to lead."""
    rng, grid, slot = np.random.default_rng(0), book.grid, np.arange(SLOTS)[:, None, None]
    pair, routes = np.arange(grid.pairs), []
    for _ in range(ROUTES):
        centre = rng.random((PATHS, 4)) * grid.sizes + slot * rng.normal(0, 0.08, (PATHS, 4))
        apart = grid.point(pair) - (centre % grid.sizes).clip(max=grid.sizes - 1)[:, :, None]
        level_db = 8 * np.sin(slot / 6 + rng.uniform(0, 7, (PATHS, 1)))
        path_db = level_db - np.minimum(10 * (apart**2).sum(axis=-1), 30)
        noise_db = rng.normal(0, 0.5, (SLOTS, grid.pairs))
        routes.append(book.as_surveyed((path_db.max(axis=1) + noise_db - 60).astype("f4")))
    return routes
