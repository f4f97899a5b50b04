"""What export needs when there is no run: a pretrained tracker, and readings to check it on."""

import numpy as np

from ccjax.evaluation.model import Model
from ccjax.radio.beams import BeamBook
from ccjax.trackers.adaptive.fit import pretrained

ROUTES, SLOTS = 3, 48  # enough to acquire, move, jump between paths and be audited
PATHS = 3


def pretrained_model(book: BeamBook) -> Model:
    """`adaptive` with an empty table. Nothing is tuned, so it has no curves."""
    return Model(tracker=pretrained(book.grid), book=book, curve=[], all_in_curve=[])


def made_up_routes(book: BeamBook) -> list[np.ndarray]:
    """Readings [slot, tx, rx] of a few paths that drift over the beams and take turns to lead."""
    rng, grid, slot = np.random.default_rng(0), book.grid, np.arange(SLOTS)[:, None, None]
    pair, routes = np.arange(grid.pairs), []
    for _ in range(ROUTES):
        centre = rng.random((PATHS, 4)) * grid.sizes + slot * rng.normal(0, 0.08, (PATHS, 4))
        apart = grid.point(pair) - (centre % grid.sizes).clip(max=grid.sizes - 1)[:, :, None]
        level_db = 8 * np.sin(slot / 6 + rng.uniform(0, 7, (PATHS, 1)))
        path_db = level_db - np.minimum(10 * (apart**2).sum(axis=-1), 30)
        power_db = np.empty((SLOTS, grid.tx_beams, grid.rx_beams), np.float32)
        noise_db = rng.normal(0, 0.5, (SLOTS, grid.pairs))
        power_db[:, *book.indices(pair).T] = path_db.max(axis=1) + noise_db - 60
        routes.append(power_db)
    return routes
