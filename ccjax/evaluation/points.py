"""Settings with their validation figures, and the choice of one to run at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.episodes import Counts, Setting
from ccjax.evaluation.intervals import share_error

MARGIN = 1.645  # standard errors: a one-sided bound at 95%


class Point(NamedTuple):
    """A setting and how it did on validation."""

    setting: Setting
    accuracy: float
    error: float  # standard error of the gap between this accuracy and that of as many new routes
    cost: float

    @property
    def assured(self) -> float:
        """The accuracy less a margin for luck. Misses that gather in a few routes widen it."""
        return self.accuracy - MARGIN * self.error


def points_of(settings: Sequence[Setting], counts: Counts) -> list[Point]:
    errors = np.sqrt(2) * share_error(counts.hits, counts.scored)
    figures = np.column_stack([counts.accuracy, errors, counts.cost]).tolist()
    return [
        Point(setting=setting, accuracy=accuracy, error=error, cost=cost)
        for setting, (accuracy, error, cost) in zip(settings, figures, strict=True)
    ]


def cheapest(points: Sequence[Point], accuracy: float) -> Point:
    """The cheapest point that assures `accuracy`, or else the one that comes closest."""
    return min(points, key=lambda point: (max(accuracy - point.assured, 0), point.cost))


def operating_point(
    points: Sequence[Point], target_accuracy: float, shortfall: float = 1.0
) -> Point:
    """The point to run at: the cheapest that assures the target.

    If none does, the cheapest that reaches it must do, or else the closest. If validation was too
    small by a factor of `shortfall`, its figures prove little, and the square of that factor is
    spent in extra probes.
    """
    point = cheapest(points, target_accuracy)
    reaching = [point for point in points if point.accuracy >= target_accuracy]
    if point.assured < target_accuracy and reaching:
        point = min(reaching, key=lambda point: point.cost)
    if shortfall <= 1:
        return point
    affordable = [p for p in reaching if p.cost <= point.cost * shortfall**2]
    return max([point, *affordable], key=lambda point: point.cost)
