"""Training, validation and test slots: by whole route, in time order, and by region."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ccjax.base.errors import InputError
from ccjax.settings import Data
from ccjax.survey.survey import Survey, runs

FEWEST_ROUTES = 7  # with fewer, a 15% share is not one whole route, so routes are cut in time
FEWEST_TRAINING_SLOTS = 50  # fewer cannot fill a batch of triplets with distinct places


class Splits(NamedTuple):
    """Slot numbers of each part, and the routes by which they were split."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    route: np.ndarray  # [slot]: the survey's routes, cut in time if there were too few

    @property
    def scored(self) -> np.ndarray:
        """The test slots or, if there are none, the validation slots."""
        return self.test if len(self.test) else self.validation


def _routes_to_split(route: np.ndarray) -> np.ndarray:
    start, length = runs(route)
    if len(start) >= FEWEST_ROUTES:
        return route
    piece = np.clip(len(route) // 20, 4, 512)
    return np.cumsum((np.arange(len(route)) - np.repeat(start, length)) % piece == 0) - 1


def withheld(survey: Survey, data: Data) -> np.ndarray:
    """Which slots lie in the withheld squares: a fixed random share of the squares visited."""
    if not data.withheld_share:
        return np.zeros(survey.slots, bool)
    if survey.position_m is None:
        raise InputError("data.withheld_share: the survey has no positions, so it should be 0")
    cell = np.floor(np.nan_to_num(survey.position_m[:, :2]) / data.withheld_square_m)
    squares, square = np.unique(cell, axis=0, return_inverse=True)
    rank = np.random.default_rng(0).permutation(len(squares))
    return rank[square] < data.withheld_share * len(squares)


def split(survey: Survey, data: Data) -> Splits:
    """The first routes train, the next validate and the last test."""
    if data.validation_share + data.test_share >= 1:
        raise InputError("data.validation_share and data.test_share should sum to less than 1")
    route = _routes_to_split(survey.route)
    routes = int(route[-1]) + 1
    test_from = routes - max(round(data.test_share * routes), data.test_share > 0)
    validation_from = test_from - max(round(data.validation_share * routes), 1)
    hidden = withheld(survey, data)
    train = (route < np.ceil(validation_from * data.train_fraction)) & ~hidden
    validation = (route >= validation_from) & (route < test_from)
    validation &= ~(hidden & data.withheld_from_validation)
    if train.sum() < FEWEST_TRAINING_SLOTS or validation.sum() < 2:
        raise InputError(
            f"{survey.name}: too little data to train: {train.sum()} of {survey.slots} "
            f"slots are for training and {validation.sum()} for validation, where "
            f"{FEWEST_TRAINING_SLOTS} and 2 are needed"
        )
    test = np.flatnonzero(route >= test_from)
    return Splits(
        train=np.flatnonzero(train), validation=np.flatnonzero(validation), test=test, route=route
    )


def all_as_test(survey: Survey) -> Splits:
    """Every route is a test route. They stand in for validation too, where nothing is tuned."""
    every = np.arange(survey.slots)
    return Splits(
        train=every[:0], validation=every, test=every, route=_routes_to_split(survey.route)
    )


def distance_to_training(survey: Survey, splits: Splits) -> dict[str, float] | None:
    """How far the scored slots lie from the nearest training slot, in metres."""
    if survey.position_m is None or not len(splits.train):
        return None
    trained, scored = (survey.position_m[slots, :2] for slots in (splits.train, splits.scored))
    quantiles = np.quantile(KDTree(trained).query(scored)[0], [0.5, 0.9, 1]).tolist()
    return dict(zip(("median", "p90", "max"), quantiles, strict=True))
