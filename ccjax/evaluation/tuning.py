"""One search for every tracker's knobs, on validation routes and with the same budget a knob."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from ccjax.evaluation.episodes import Counts, Episodes, Setting
from ccjax.radio.beams import BeamBook
from ccjax.trackers.contract import Tracker
from ccjax.trackers.step import BACK_OFF

LEVELS = (0.8, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 1)  # accuracies at which a curve has a point
BANDS = (1, 1.3, 1.7, 2.2, 3, 4.5, 7, 12, 25, 70)  # and multiples of the cost at the target
FOCUS = (0.93, 0.95, 0.965, 0.98, 0.99)  # the accuracies that the search breeds for
GENERATIONS = 6  # few and large, so that each fills the closed loop's batches
BISECTIONS = 5  # leave a thirty-second of the knob's range
USUAL_PATIENCE = 16  # where the search on uncut routes starts
MARGIN = 1.645  # standard errors: a one-sided bound at 95%
TUNED_SLOTS = 200_000  # for each knob, unless `tuning_trials` says otherwise


class Point(NamedTuple):
    """A setting and how it did on validation."""

    setting: Setting
    accuracy: float
    error: float  # standard error of the accuracy
    cost: float


class Model(NamedTuple):
    """A tuned tracker. `curve` and `all_in_curve` are the settings that were best on validation."""

    tracker: Tracker
    book: BeamBook
    curve: list[Point]
    all_in_curve: list[Point]


def _points(settings: Sequence[Setting], counts: Counts) -> list[Point]:
    scored = counts.scored.sum(-1).clip(1)
    by_route = ((counts.hits - counts.accuracy[:, None] * counts.scored) ** 2).sum(-1)
    by_slot = scored * counts.accuracy * (1 - counts.accuracy) + 1
    error = np.sqrt(np.maximum(by_route, by_slot)) / scored
    figures = np.column_stack([counts.accuracy, error, counts.cost]).tolist()
    return [
        Point(setting=setting, accuracy=accuracy, error=error, cost=cost)
        for setting, (accuracy, error, cost) in zip(settings, figures, strict=True)
    ]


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


def _bisect(tracker: Tracker, episodes: Episodes, point: Point, target: float) -> list[Point]:
    """Turn the tracker's `bisected_knob` down for as long as the target still holds."""
    if tracker.bisected_knob is None:
        return []
    low, high = tracker.ladders()[tracker.bisected_knob][0], point.setting[tracker.bisected_knob]
    tried: list[Point] = []
    for _ in range(BISECTIONS):
        middle = [point.setting | {tracker.bisected_knob: (low + high) / 2}]
        tried += _points(middle, episodes.count(tracker, middle))
        if tried[-1].accuracy - MARGIN * tried[-1].error >= target:
            high = (low + high) / 2
        else:
            low = (low + high) / 2
    return tried


def tune(tracker: Tracker, episodes: Episodes, begin: Sequence[Point] = ()) -> list[Point]:
    """The best settings found, from cheap to accurate.

    The search starts on the ladders' diagonal and at random, or from `begin` at half the budget.
    Each generation then moves a few knobs of the cheapest settings at several accuracies.
    """
    # Stretches have coverage throughout, so nothing there calls for backing off.
    ladders = (BACK_OFF if episodes.all_in else {"patience": (0,)}) | tracker.ladders()
    target, slots = episodes.scoring.target_accuracy, int(episodes.rows.sum())
    per_knob = episodes.scoring.tuning_trials or int(np.clip(TUNED_SLOTS // slots, 18, 120))
    trials = per_knob * len(tracker.ladders())
    size = np.array([len(ladder) for ladder in ladders.values()])
    rng = np.random.default_rng(episodes.scoring.seed)
    tried: dict[tuple[int, ...], Point] = {}

    def indices_of(point: Point) -> Int[np.ndarray, " knob"]:
        return np.array(
            [np.abs(np.subtract(v, point.setting[k])).argmin() for k, v in ladders.items()]
        )

    def attempt(indices: Real[np.ndarray, "trial knob"], most: int) -> None:
        keys = dict.fromkeys(map(tuple, indices.round().clip(0, size - 1).astype(int).tolist()))
        new = [key for key in keys if key not in tried][: max(most, 0)]
        settings = [
            {k: float(ladders[k][i]) for k, i in zip(ladders, key, strict=True)} for key in new
        ]
        if new:
            tried.update(
                zip(new, _points(settings, episodes.count(tracker, settings)), strict=True)
            )

    if begin:
        trials = trials // 2 + 1
        indices = np.array([indices_of(cheapest(begin, level)) for level in (target, *FOCUS, 1)])
        indices[:, list(ladders).index("patience")] = BACK_OFF["patience"].index(USUAL_PATIENCE)
        attempt(indices, len(indices))
    else:
        attempt(_diagonals(ladders, size, int(np.clip(trials // 5, 2, 30))), trials)
        attempt(rng.random((trials, len(size))) ** 1.5 * (size - 1), trials // 4 - len(tried) // 2)
    for left in range(GENERATIONS, 0, -1):
        points = list(tried.values())
        leaders = [cheapest(points, level) for level in (target, *FOCUS)]
        leaders += _best_in_each_band(points, leaders[0].cost)[left % 2 :: 2]
        parents = np.resize([indices_of(point) for point in leaders], (4 * trials, len(size)))
        moved = rng.random(parents.shape) < 1.7 / len(size)
        stride = rng.choice([-1, 1], parents.shape) * rng.geometric(
            0.7 - 0.06 * left, parents.shape
        )
        attempt(parents + moved * stride, (trials - len(tried)) // left)
    points = list(tried.values())
    points += _bisect(tracker, episodes, operating_point(points, target), target)
    best = [cheapest(points, level) for level in (*LEVELS, target)]
    best += [operating_point(points, level) for level in (0.95, 0.98, target)]
    best += _best_in_each_band(points, cheapest(points, min(target, 0.95)).cost)
    return sorted({id(p): p for p in best}.values(), key=lambda p: (p.cost, p.accuracy))


def _diagonals(
    ladders: dict[str, tuple[float, ...]], size: Int[np.ndarray, " knob"], count: int
) -> Float[np.ndarray, "trial knob"]:
    """Indices from all-cheap to all-careful. Sweeps are dear, so most of them hold those back."""
    sweeping = np.isin(
        list(ladders), ("patience", "drop_db", "period", "sweep_threshold", "first_round_factor")
    )
    along = np.linspace(0, 1, count)[:, None]
    restraint = np.resize([0.0, 0.6, 0.25], (count, 1))
    restraint[-1] = 1
    periodic = np.array([key == "period" for key in ladders])
    return along * np.where(sweeping, restraint ** (1 + 2 * periodic), 1) * (size - 1)


def tuned(tracker: Tracker, validation: Episodes) -> Model:
    """Find a tracker's best settings for stretches and, if asked, for uncut routes."""
    curve = tune(tracker, validation)
    uncut = replace(validation, all_in=True)
    all_in = tune(tracker, uncut, begin=curve) if validation.scoring.all_in else []
    return Model(tracker=tracker, book=validation.sweeps.book, curve=curve, all_in_curve=all_in)
