"""One search for every tracker's knobs, on validation routes and with the same budget a knob."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ccjax.evaluation.course import Course, Setting, Tally
from ccjax.trackers.contract import Tracker
from ccjax.trackers.step import BACK_OFF

LEVELS = (0.8, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 1)
BANDS = (1, 1.3, 1.7, 2.2, 3, 4.5, 7, 12, 25, 70)
FOCUS = (0.93, 0.95, 0.965, 0.98, 0.99)
GENERATIONS = 6
BISECTIONS = 5
MARGIN = 1.645  # standard errors: a one-sided bound at 95%
TUNED_SLOTS = 200_000  # for each knob, unless `tuning_trials` says otherwise


class Point(NamedTuple):
    """A setting and how it did on validation."""

    setting: Setting
    accuracy: float
    error: float  # standard error of the accuracy
    cost: float


def _points(settings: Sequence[Setting], tally: Tally) -> list[Point]:
    scored = tally.scored.sum(-1).clip(1)
    by_route = ((tally.hits - tally.accuracy[:, None] * tally.scored) ** 2).sum(-1)
    by_slot = scored * tally.accuracy * (1 - tally.accuracy) + 1
    error = np.sqrt(np.maximum(by_route, by_slot)) / scored
    figures = np.column_stack([tally.accuracy, error, tally.cost]).tolist()
    return [Point(setting, *row) for setting, row in zip(settings, figures, strict=True)]


def cheapest(points: Sequence[Point], accuracy: float, errors: float = 0.0) -> Point:
    """The cheapest point that reaches `accuracy` by `errors` standard errors, or the closest."""
    return min(points, key=lambda p: (max(accuracy - p.accuracy + errors * p.error, 0), p.cost))


def operating_point(points: Sequence[Point], target_accuracy: float) -> Point:
    """The point to run at. The margin offsets the luck in picking the best of many trials.

    A validation set can be too small for any point to clear it. Reaching the target must do then.
    """
    point, plain = (cheapest(points, target_accuracy, errors) for errors in (MARGIN, 0))
    assured = point.accuracy - MARGIN * point.error >= target_accuracy
    return point if assured or plain.accuracy < target_accuracy else plain


def _best_in_each_band(points: Sequence[Point], cost: float) -> list[Point]:
    """The most accurate point in each band of costs above `cost`.

    Validation can be easier than the test, so a curve needs points past those that suffice there.
    """
    band = np.searchsorted(cost * np.array(BANDS), [point.cost for point in points])
    return [
        cheapest([p for p, b in zip(points, band, strict=True) if b == i], 1)
        for i in sorted(set(band) - {0})
    ]


def _bisect(tracker: Tracker, course: Course, point: Point, target: float) -> list[Point]:
    """Turn the tracker's dial down for as long as the target still holds."""
    if tracker.dial is None:
        return []
    low, high = tracker.ladders()[tracker.dial][0], point.setting[tracker.dial]
    tried: list[Point] = []
    for _ in range(BISECTIONS):
        middle = [point.setting | {tracker.dial: (low + high) / 2}]
        tried += _points(middle, course.tally(tracker, middle))
        if tried[-1].accuracy - MARGIN * tried[-1].error >= target:
            high = (low + high) / 2
        else:
            low = (low + high) / 2
    return tried


def tune(tracker: Tracker, course: Course, begin: Sequence[Point] = ()) -> list[Point]:
    """The best settings found, from cheap to accurate.

    The search starts on the ladders' diagonal and at random, or from `begin` at half the budget.
    Each generation then moves a few knobs of the cheapest settings at several accuracies.
    """
    # Stretches have coverage throughout, so nothing there calls for backing off.
    ladders = (BACK_OFF if course.all_in else {"patience": (0,)}) | tracker.ladders()
    target, slots = course.scoring.target_accuracy, int(course.rows.sum())
    per_knob = course.scoring.tuning_trials or int(np.clip(TUNED_SLOTS // slots, 18, 120))
    trials = per_knob * len(tracker.ladders())
    size = np.array([len(ladder) for ladder in ladders.values()])
    rng = np.random.default_rng(course.scoring.seed)
    tried: dict[tuple[int, ...], Point] = {}

    def rungs_of(point: Point) -> np.ndarray:
        return np.array(
            [np.abs(np.subtract(v, point.setting[k])).argmin() for k, v in ladders.items()]
        )

    def attempt(rungs: np.ndarray, most: int) -> None:
        keys = dict.fromkeys(map(tuple, rungs.round().clip(0, size - 1).astype(int).tolist()))
        new = [key for key in keys if key not in tried][: max(most, 0)]
        settings = [
            {k: float(ladders[k][i]) for k, i in zip(ladders, key, strict=True)} for key in new
        ]
        if new:
            tried.update(zip(new, _points(settings, course.tally(tracker, settings)), strict=True))

    if begin:
        trials = trials // 2 + 1
        rungs = np.array([rungs_of(cheapest(begin, level)) for level in (target, *FOCUS, 1)])
        rungs[:, 0] = 2
        attempt(rungs, len(rungs))
    else:
        attempt(_diagonals(ladders, size, int(np.clip(trials // 5, 2, 30))), trials)
        attempt(rng.random((trials, len(size))) ** 1.5 * (size - 1), trials // 4 - len(tried) // 2)
    for left in range(GENERATIONS, 0, -1):
        points = list(tried.values())
        leaders = [cheapest(points, level) for level in (target, *FOCUS)]
        leaders += _best_in_each_band(points, leaders[0].cost)[left % 2 :: 2]
        parents = np.resize([rungs_of(point) for point in leaders], (4 * trials, len(size)))
        moved = rng.random(parents.shape) < 1.7 / len(size)
        stride = rng.choice([-1, 1], parents.shape) * rng.geometric(
            0.7 - 0.06 * left, parents.shape
        )
        attempt(parents + moved * stride, (trials - len(tried)) // left)
    points = list(tried.values())
    points += _bisect(tracker, course, operating_point(points, target), target)
    best = [cheapest(points, level) for level in (*LEVELS, target)]
    best += [operating_point(points, level) for level in (0.95, 0.98, target)]
    best += _best_in_each_band(points, cheapest(points, min(target, 0.95)).cost)
    return sorted({id(p): p for p in best}.values(), key=lambda p: (p.cost, p.accuracy))


def _diagonals(ladders: dict[str, tuple[float, ...]], size: np.ndarray, count: int) -> np.ndarray:
    """Rungs from all-cheap to all-careful. Sweeps are dear, so most of them hold those back."""
    sweeping = np.isin(list(ladders), ("patience", "drop_db", "period", "lost", "thrift"))
    along = np.linspace(0, 1, count)[:, None]
    restraint = np.resize([0.0, 0.6, 0.25], (count, 1))
    restraint[-1] = 1
    periodic = np.array([key == "period" for key in ladders])
    return along * np.where(sweeping, restraint ** (1 + 2 * periodic), 1) * (size - 1)
