"""Checks on what a rig gives: a power for each pair, and in dB."""

from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.settings import PLAUSIBLE_DB

READINGS = 8, 256  # that are judged, at least and at most
ERROR_CODES = 3  # distinct values past PLAUSIBLE_DB that a meter may use to report faults
MOST_SKEW = 20.0  # of the greatest reading over the median; positive dB never come near it


def powers(answer: Any, count: int) -> np.ndarray:
    """A copy, since the host may use its buffer again before a late report is due."""
    if type(answer) is not np.ndarray and np.ma.isMA(answer):
        answer = answer.astype(float).filled(np.nan)
    read = np.array(answer, np.float32).ravel()
    if len(read) != count:
        raise InputError(f"measure returned {len(read)} powers for {count} pairs")
    return read


class UnitCheck:
    """Looks at a rig's first readings. One that is negative settles that they are in dB."""

    def __init__(self) -> None:
        self._first = np.zeros(0)
        self._settled = False

    def __call__(self, read: np.ndarray) -> None:
        if self._settled:
            return
        values = np.r_[self._first, read[np.abs(read) < np.inf]]
        values = values[values > -PLAUSIBLE_DB]
        if len(np.unique(values)) >= READINGS[0] and values.min() >= 0:
            usual, huge = values[values <= PLAUSIBLE_DB], np.unique(values[values > PLAUSIBLE_DB])
            if (
                len(huge) > ERROR_CODES
                or usual.max() <= 1
                or usual.max() > MOST_SKEW * np.median(usual) > 0
            ):
                raise InputError(
                    f"the readings, from {values.min():.3g} to {values.max():.3g}, look like "
                    "linear powers; give them in dB, as 10 log10(power)"
                )
        self._first, self._settled = values, len(values) >= READINGS[1] or bool((values < 0).any())
