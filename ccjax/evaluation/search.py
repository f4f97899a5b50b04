"""The search for settings that no cheaper one beats, by Optuna's TPE. It knows no knob by name.

A trial is an index into each ladder. The search ends when more trials have stopped helping, and
no single step from its nearest miss helps either.
"""

import itertools
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ccjax.evaluation.curve import best_points, probes_at
from ccjax.evaluation.episodes import Setting
from ccjax.evaluation.points import Point, cheapest
from ccjax.trackers.contract import Ladders

BATCH = 16  # trials that run together: enough to fill the closed loop, and few enough to learn from
DIAGONAL = 8  # the first trials run from every knob at its cheapest to every knob at its dearest
LEVELS = (0.9, 0.95, 0.98)  # the accuracies by whose cost progress is judged, besides the target
GAIN = 0.02  # of that cost, which is well inside any interval that is reported
PATIENCE = 12  # trials for each knob; the search ends when that many together gain less than GAIN
MOST_TRIALS = 100  # for each knob: a bound on the time, which searches seldom come near
MISSES_OF_INTEREST = 0.008, 0.15  # no trials are spent on doing better than this, or worse

TryOut = Callable[[list[Setting]], list[Point]]


class Progress(NamedTuple):
    """After each batch, the trials so far and the cost that they had reached."""

    trials: list[int]
    cost: list[float]  # `mean_cost`


def mean_cost(points: Sequence[Point], target: float, ceiling: float) -> float:
    """The geometric mean cost of assuring a few accuracies.

    One that is out of reach costs the `ceiling`, which is a sweep in every slot.
    """
    accuracy, cost = np.array([(point.assured, point.cost) for point in points]).T
    front = best_points(accuracy, cost)
    costs = [probes_at(accuracy[front], cost[front], x) or ceiling for x in (target, *LEVELS)]
    return float(np.exp(np.log(costs).mean()))


def _indices(ladders: Ladders, setting: Setting) -> dict[str, int]:
    """A knob that the setting lacks starts in the middle of its ladder."""
    return {
        name: int(np.abs(np.subtract(x, setting[name])).argmin())
        if name in setting
        else len(x) // 2
        for name, x in ladders.items()
    }


def _steps_up(ladders: Ladders, points: Sequence[Point], target: float) -> list[dict[str, int]]:
    """Untried trials that turn one knob up from the best point that is too cheap for the target.

    TPE favours what has done well, and so can stall one step short of a cheaper way to succeed.
    """
    limit = (1 - GAIN) * cheapest(points, target).cost
    if not (cheaper := [point for point in points if point.cost < limit]):
        return []
    start = _indices(ladders, max(cheaper, key=lambda point: point.assured).setting)
    steps = [start | {name: at + 1} for name, at in start.items() if at + 1 < len(ladders[name])]
    tried = [_indices(ladders, point.setting) for point in points]
    return [step for step in steps if step not in tried]


def _study(ladders: Ladders, seed: int, begin: Sequence[Setting], diagonal: int) -> Any:
    import optuna  # slow to load, and opening a model does not need it

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=BATCH)
    study = optuna.create_study(directions=["minimize"] * 2, sampler=sampler)
    for along in np.linspace(1, 0, diagonal):
        study.enqueue_trial({name: round(along * (len(x) - 1)) for name, x in ladders.items()})
    for setting in begin:
        study.enqueue_trial(_indices(ladders, setting))
    return study


def search(
    try_out: TryOut,
    ladders: Ladders,
    target: float,
    ceiling: float,
    seed: int,
    trials_a_knob: int | None = None,
    begin: Sequence[Setting] = (),
    patience: float = PATIENCE,
) -> tuple[list[Point], Progress]:
    """Every point that was tried. The search starts from the settings `begin`, if there are any."""
    knobs = max(sum(len(ladder) > 1 for ladder in ladders.values()), 1)
    most, window = (trials_a_knob or MOST_TRIALS) * knobs, patience * knobs / (1 + bool(begin))
    if (every := prod(map(len, ladders.values()))) <= min(most, BATCH):
        grid = itertools.product(*ladders.values())
        points = try_out([dict(zip(ladders, map(float, x), strict=True)) for x in grid])
        return points, Progress(trials=[every], cost=[mean_cost(points, target, ceiling)])

    study = _study(ladders, seed, begin, 1 if begin else int(np.clip(most // 3, 2, DIAGONAL)))
    tried: dict[tuple[float, ...], Point] = {}
    progress = Progress(trials=[], cost=[])
    for done in range(0, most, BATCH):
        trials = [study.ask() for _ in range(min(BATCH, most - done))]
        keys = [
            tuple(float(x[trial.suggest_int(name, 0, len(x) - 1)]) for name, x in ladders.items())
            for trial in trials
        ]
        if new := [key for key in dict.fromkeys(keys) if key not in tried]:
            settings = [dict(zip(ladders, key, strict=True)) for key in new]
            tried.update(zip(new, try_out(settings), strict=True))
        if not done:
            fewest = min(1 - point.assured for point in tried.values())
            low = min(MISSES_OF_INTEREST[0], (1 - target) / 2 + 1e-6)
            high = max(MISSES_OF_INTEREST[1], 2 * (1 - target), 2 * fewest)
        for trial, key in zip(trials, keys, strict=True):
            misses = np.clip(1 - tried[key].assured, low, high)
            study.tell(trial, np.log([tried[key].cost, misses]).tolist())
        progress.trials.append(done + len(trials))
        progress.cost.append(mean_cost(list(tried.values()), target, ceiling))
        then = np.searchsorted(progress.trials, progress.trials[-1] - window, "right") - 1
        if then >= 0 and progress.cost[-1] > (1 - GAIN) * progress.cost[then]:
            if not (steps := _steps_up(ladders, list(tried.values()), target)):
                break
            for step in steps:
                study.enqueue_trial(step)
    return list(tried.values()), progress
