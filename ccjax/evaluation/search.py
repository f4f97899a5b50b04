"""An evolutionary search for the settings that no cheaper one beats. It knows no knob by name.

A setting is an index into each ladder. Each generation breeds from the cheapest settings at several
accuracies, and the search ends when more trials have stopped making those cheaper.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real

from ccjax.evaluation.curve import best_points, probes_at
from ccjax.evaluation.episodes import Setting
from ccjax.evaluation.points import Point
from ccjax.trackers.contract import Ladders

FOCUS = (0.9, 0.95, 0.98, 0.99)  # the accuracies that are bred for, besides the target
TRIALS_A_KNOB = 4  # in a generation, which then fills a few of the closed loop's batches
STALL = 3  # generations; the search ends when these together gain less than GAIN
GAIN = 0.02  # of the cost, which is well inside any interval that is reported
MOST_GENERATIONS = 40  # a bound on the time; searches end after about a third as many
PARENTS = 3  # at each accuracy, so that one lucky setting does not take over


class Progress(NamedTuple):
    """After each generation, the trials so far and the cost that they had reached."""

    trials: list[int]
    cost: list[float]  # `mean_cost`


def _cost_at(points: Sequence[Point], level: float, ceiling: float) -> float:
    """Probes at an accuracy along the best points. Falling short costs more than any `ceiling`."""
    accuracy, cost = np.array([(point.assured, point.cost) for point in points]).T
    front = best_points(accuracy, cost)
    return probes_at(accuracy[front], cost[front], level) or ceiling * (1 + level - accuracy.max())


def mean_cost(points: Sequence[Point], target: float, ceiling: float) -> float:
    """What a search has reached: the geometric mean cost of assuring a few accuracies."""
    costs = [_cost_at(points, level, ceiling) for level in (target, *FOCUS[:-1])]
    return float(np.exp(np.log(costs).mean()))


def _parents(points: Sequence[Point], levels: Sequence[float]) -> list[Point]:
    """At each level, the points that trade cost against accuracy best.

    Halving the misses is taken to be worth doubling the cost, up to the level.
    """
    accuracy, cost = np.array([(point.assured, point.cost) for point in points]).T
    parents = []
    for level in levels:
        shortfall = np.log((1 - accuracy + 1e-3) / (1 - level + 1e-3))
        merit = np.log(cost) + np.where(shortfall > 0, 3 * shortfall, shortfall / 4)
        parents += [points[index] for index in np.argsort(merit)[:PARENTS]]
    return parents


def _first_generation(
    rng: np.random.Generator, size: Int[np.ndarray, " knob"], count: int
) -> Float[np.ndarray, "trial knob"]:
    """From all-cheap to all-careful, with each knob held back by a random amount."""
    along = np.linspace(0, 1, count)[:, None]
    restraint = rng.random((count, len(size))) ** 0.7
    restraint[-1] = restraint[count // 2] = 1
    return along**0.5 * restraint * (size - 1)


def _children(
    rng: np.random.Generator, parents: Int[np.ndarray, "parent knob"], count: int
) -> Int[np.ndarray, "trial knob"]:
    """Each moves a knob or two of a parent, and some take a few knobs from another parent."""
    children = np.resize(rng.permutation(parents), (count, parents.shape[1]))
    crossed = (rng.random(children.shape) < 0.3) & (rng.random((count, 1)) < 0.3)
    children = np.where(crossed, rng.permutation(children), children)
    moved = rng.random(children.shape) < 2 / parents.shape[1]
    stride = rng.choice([-1, 1], children.shape) * rng.geometric(0.45, children.shape)
    return children + moved * stride


def search(
    try_out: Callable[[list[Setting]], list[Point]],
    ladders: Ladders,
    target: float,
    ceiling: float,
    seed: int,
    most_trials: int | None = None,
    begin: Sequence[Setting] = (),
    stall: int = STALL,
) -> tuple[list[Point], Progress]:
    """Every point that was tried. `ceiling` is the cost of sweeping in every slot.

    The search starts from the settings `begin`, if there are any.
    """
    rng, size = np.random.default_rng(seed), np.array([len(x) for x in ladders.values()])
    generation = TRIALS_A_KNOB * max(int((size > 1).sum()), 1)
    most_trials = most_trials or generation * MOST_GENERATIONS
    generation = min(generation, max(most_trials // 4, 2))
    tried: dict[tuple[int, ...], Point] = {}

    def indices_of(setting: Setting) -> list[int]:
        """A knob that the setting lacks starts in the middle of its ladder."""
        return [
            int(np.abs(np.subtract(x, setting[name])).argmin()) if name in setting else len(x) // 2
            for name, x in ladders.items()
        ]

    def attempt(indices: Real[np.ndarray, "trial knob"], count: int) -> bool:
        keys = dict.fromkeys(map(tuple, indices.round().clip(0, size - 1).astype(int).tolist()))
        new = [key for key in keys if key not in tried][: min(count, most_trials - len(tried))]
        settings = [
            {k: float(ladders[k][i]) for k, i in zip(ladders, key, strict=True)} for key in new
        ]
        tried.update(zip(new, try_out(settings) if new else [], strict=True))
        return bool(new)

    first = _first_generation(rng, size, 2 * generation)
    if begin:
        first = np.concatenate([[indices_of(setting) for setting in begin], first[-1:]])
    progress, going = Progress(trials=[], cost=[]), attempt(first, len(first))
    while going:
        points = list(tried.values())
        reachable = max(point.assured for point in points)
        levels = [target, *(level for level in FOCUS if level < reachable or level <= target)]
        progress.trials.append(len(tried))
        progress.cost.append(mean_cost(points, target, ceiling))
        if (
            len(progress.cost) > stall
            and progress.cost[-1] > (1 - GAIN) * progress.cost[-1 - stall]
        ):
            break
        parents = np.array([indices_of(point.setting) for point in _parents(points, levels)])
        going = attempt(_children(rng, parents, 8 * generation), generation)
    return list(tried.values()), progress
