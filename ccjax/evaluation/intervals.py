"""Confidence intervals that allow for few routes, and for misses that come in runs.

Slots of one route are alike, so each interval rests on the variation between routes, with Student's
t for their number. None has zero width: a figure that never varied may still have been lucky.
"""

from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.special import betaincinv, ndtri, stdtrit

MISS_RUN = 4
"""Slots that count as one trial at best. Misses come in runs, about this long in the mean."""
CONFIDENCE = 0.95  # of two-sided intervals, and of the one-sided bound of an operating point

Sums = Float[np.ndarray, "*figure route"]
Figures = Any  # [*figure]: an array, or a NumPy scalar for a single one


def _ratio(top: Sums, bottom: Sums) -> tuple[Figures, Figures, float]:
    """Σ top / Σ bottom, its variance between routes, and the degrees of freedom of that."""
    total, routes = bottom.sum(-1).clip(1), max(int((bottom > 0).sum(-1).max()), 2)
    ratio = top.sum(-1) / total
    squares = ((top - ratio[..., None] * bottom) ** 2).sum(-1)
    return ratio, squares * routes / (routes - 1) / total**2, routes - 1


def share_error(hits: Sums, slots: Sums) -> Figures:
    """The standard error of a share, had one more run of misses been seen."""
    _, variance, _ = _ratio(hits, slots)
    return np.sqrt(variance + (MISS_RUN / slots.sum(-1).clip(1)) ** 2)


def share_interval(hits: Sums, slots: Sums) -> tuple[Figures, Figures]:
    """Clopper and Pearson's interval, on the effective number of trials of Korn and Graubard."""
    (share, variance, freedom), tail = _ratio(hits, slots), (1 - CONFIDENCE) / 2
    trials = np.minimum(
        (share * (1 - share) + 1e-30) / (variance + 1e-60), slots.sum(-1).clip(1) / MISS_RUN
    )
    trials = trials * (ndtri(tail) / stdtrit(freedom, tail)) ** 2
    good, bad = share * trials, (1 - share) * trials
    low = np.where(good > 0, betaincinv(good.clip(1e-9), bad + 1, tail), 0)
    return low, np.where(bad > 0, betaincinv(good + 1, bad.clip(1e-9), 1 - tail), 1)


def mean_interval(sums: Sums, slots: Sums, rare: float) -> tuple[Figures, Figures]:
    """The interval of a positive mean, on a log scale.

    `rare` is what one rare event adds to a sum, such as a full sweep. One more is allowed for.
    """
    mean, variance, freedom = _ratio(sums, slots)
    error = np.sqrt(variance + (rare / slots.sum(-1).clip(1)) ** 2)
    reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * error
    return mean**2 / (mean + reach), mean + reach


def slots_needed(target_accuracy: float) -> int:
    """The fewest slots that can show a target to be met, even if none of them is a miss."""
    trials = np.log(1 - CONFIDENCE) / np.log(min(target_accuracy, 1 - 1e-4))
    return MISS_RUN * int(np.ceil(trials))
