"""Tune any tracker's knobs on validation routes, and keep the best settings at each cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ccjax.evaluation.episodes import Counts, Episodes, Setting
from ccjax.evaluation.model import Model
from ccjax.evaluation.points import Point, cheapest, operating_point, points_of
from ccjax.evaluation.search import Progress, search
from ccjax.trackers import step
from ccjax.trackers.contract import Ladders, Tracker

Folds = Sequence[tuple[Tracker, Episodes]]
"""Trackers of one kind, each with validation episodes that it was not trained on."""
LEVELS = (0.8, 0.9, 0.93, 0.95, 0.965, 0.98, 0.99, 1)  # accuracies at which a curve has a point
BANDS = (1, 1.3, 1.7, 2.2, 3, 4.5, 7, 12, 25, 70)  # and multiples of the cost at the target
BISECTIONS = 5  # leave a thirty-second of the knob's range


def try_out(folds: Folds, settings: list[Setting]) -> list[Point]:
    """How some settings do on all the folds together."""
    counts = [episodes.count(tracker, settings) for tracker, episodes in folds]
    return points_of(settings, Counts._make(np.concatenate(counts, axis=-1)))


def _best_in_each_band(points: Sequence[Point], ladders: Ladders, cost: float) -> list[Point]:
    """The most accurate point in each band of costs above `cost`.

    Validation can be easier than the test, so a curve needs points past those that suffice there.
    Where it cannot tell two apart, the one that is careful with more of its knobs is kept.
    """

    def merit(point: Point) -> tuple[float, float]:
        places = [(1 + x.index(point.setting[k])) / len(x) for k, x in ladders.items()]
        return point.assured, float(np.log(places).sum())

    band = np.searchsorted(cost * np.array(BANDS), [point.cost for point in points])
    return [
        max((point for point, b in zip(points, band, strict=True) if b == index), key=merit)
        for index in sorted(set(band) - {0})
    ]


def _bisect(folds: Folds, point: Point, target: float) -> list[Point]:
    """Turn the tracker's `bisected_knob` down for as long as the target is still assured."""
    tracker, tried = folds[0][0], []
    if (knob := tracker.bisected_knob) is not None:
        low, high = tracker.ladders()[knob][0], point.setting[knob]
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            tried += try_out(folds, [point.setting | {knob: middle}])
            low, high = (middle, high) if tried[-1].shortfall(target) else (low, middle)
    return tried


def tune(folds: Folds, begin: Sequence[Point] = ()) -> tuple[list[Point], Progress]:
    """The best settings found, from cheap to accurate. The search starts from `begin`, if given."""
    tracker, episodes = folds[0]
    scoring, ladders = episodes.scoring, step.ladders(tracker, outages=episodes.all_in)
    target = scoring.target_accuracy
    points, progress = search(
        lambda settings: try_out(folds, settings),
        ladders,
        target,
        ceiling=tracker.grid.pairs,
        seed=scoring.seed,
        trials_a_knob=scoring.tuning_trials,
        begin=[point.setting for point in begin],
    )
    plain = [point._replace(error=0.0, unseen=0.0) for point in points]
    best = _best_in_each_band(points, ladders, cheapest(plain, min(target, 0.95)).cost)
    best += [points[plain.index(cheapest(plain, level))] for level in (*LEVELS, target)]
    points += _bisect(folds, operating_point(points, target), target)
    best += [operating_point(points, level) for level in (0.9, 0.95, 0.98, 0.99, target)]
    curve = sorted(
        {id(point): point for point in best}.values(), key=lambda p: (p.cost, p.accuracy)
    )
    return curve, progress


def tuned(folds: Folds) -> Model:
    """The first fold's tracker, with its best settings for stretches and perhaps uncut routes."""
    tracker, episodes = folds[0]
    all_in: list[Point] = []
    curve, progress = tune(folds)
    if episodes.scoring.all_in:
        all_in, _ = tune([(each, replace(held, all_in=True)) for each, held in folds], begin=curve)
    return Model(
        tracker=tracker,
        book=episodes.sweeps.book,
        curve=curve,
        all_in_curve=all_in,
        rules=episodes.scoring.rules,
        progress=progress,
    )
