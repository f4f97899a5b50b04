"""Settings with their validation figures, and the choice of one to run at."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.episodes import Counts, Setting
from ccjax.evaluation.intervals import share_error

MARGIN = 1.645  # standard errors: a one-sided bound at 95%
MOST_ROOM = 0.25  # of the misses that a target allows; with few routes, more could never be met
ROOM_COST = 3.0  # times the probes, at most: near what noise allows, room could cost every pair


class Point(NamedTuple):
    """A setting and how it did on validation."""

    setting: Setting
    accuracy: float
    error: float  # standard error of the gap between this accuracy and that of as many new routes
    cost: float
    unseen: float = 0.0  # what one more route would cost in accuracy, if half of it were lost

    @property
    def assured(self) -> float:
        """The accuracy less a margin for luck. Misses that gather in a few routes widen it."""
        return self.accuracy - MARGIN * self.error

    def shortfall(self, target_accuracy: float) -> float:
        """How far it is from assuring a target, with room for a worse route than any seen."""
        room = min(self.unseen, MOST_ROOM * (1 - target_accuracy))
        return max(target_accuracy + room - self.assured, 0)


def points_of(settings: Sequence[Setting], counts: Counts) -> list[Point]:
    errors = np.sqrt(2) * share_error(counts.hits, counts.scored)
    unseen = 0.5 / (counts.hits.shape[-1] + 1)
    figures = np.column_stack([counts.accuracy, errors, counts.cost]).tolist()
    return [
        Point(setting=setting, accuracy=accuracy, error=error, cost=cost, unseen=unseen)
        for setting, (accuracy, error, cost) in zip(settings, figures, strict=True)
    ]


def cheapest(points: Sequence[Point], accuracy: float) -> Point:
    """The cheapest point that assures `accuracy`, or else the one that comes closest."""
    return min(points, key=lambda point: (point.shortfall(accuracy), point.cost))


def operating_point(
    points: Sequence[Point], target_accuracy: float, scarcity: float = 1.0
) -> Point:
    """The point to run at: the cheapest that assures the target, with room to spare.

    If that room is out of reach or too dear, it is the cheapest that assures the target, that
    reaches it, or that comes closest. If validation was too small by a factor of `scarcity`, its
    figures prove little, and the square of that factor is spent in extra probes.
    """
    point = cheapest(points, target_accuracy)
    assuring = [point for point in points if point.assured >= target_accuracy]
    reaching = [point for point in points if point.accuracy >= target_accuracy]
    plain = min(assuring or reaching or [point], key=lambda point: point.cost)
    if point.shortfall(target_accuracy) or point.cost > ROOM_COST * plain.cost:
        point = plain
    if scarcity <= 1:
        return point
    affordable = [p for p in reaching if p.cost <= point.cost * scarcity**2]
    return max([point, *affordable], key=lambda point: point.cost)
