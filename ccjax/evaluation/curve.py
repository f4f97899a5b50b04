"""Curves of accuracy against cost, and intervals from a bootstrap over routes."""

import numpy as np
from jaxtyping import Float, Int

from ccjax.base.trees import take
from ccjax.evaluation.episodes import Counts

RESAMPLES = 400  # ten fall beyond each end of a 95% interval


def probes_at(
    accuracy: Float[np.ndarray, " point"], cost: Float[np.ndarray, " point"], target: float
) -> float | None:
    """The cost at which a curve first reaches `target`, or None if it never does."""
    reached = np.flatnonzero(np.asarray(accuracy) >= target)
    if not len(reached):
        return None
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(target, accuracy[around], cost[around]))


def best_points(
    accuracy: Float[np.ndarray, " point"], cost: Float[np.ndarray, " point"]
) -> Int[np.ndarray, " best"]:
    """Indices, by rising cost, of the points that no cheaper one beats."""
    order = np.argsort(cost, kind="stable")
    return order[accuracy[order] == np.maximum.accumulate(accuracy[order])]


def accuracy_within(
    accuracy: Float[np.ndarray, " point"], cost: Float[np.ndarray, " point"], budget: float
) -> float | None:
    """The accuracy at `budget` probes along a curve's best points. None if all cost more."""
    front = best_points(accuracy, cost)
    return float(np.interp(budget, cost[front], accuracy[front])) if cost.min() <= budget else None


def intervals(counts: Counts, chosen: int, target: float) -> dict[str, list[float | None]]:
    """95% intervals at the chosen setting and at the target. None is a target not reached."""
    rng, routes = np.random.default_rng(0), counts.hits.shape[1]
    samples = []
    for _ in range(RESAMPLES):
        drawn = rng.integers(routes, size=routes)
        again = take(counts, np.s_[:, drawn])
        at_target = probes_at(again.accuracy, again.cost, target) or np.inf
        samples.append((again.accuracy[chosen], again.cost[chosen], at_target))
    bounds = np.quantile(samples, [0.025, 0.975], axis=0, method="nearest").T.tolist()
    names = "accuracy", "probes_per_slot", "probes_at_target"
    return {
        n: [x if np.isfinite(x) else None for x in b] for n, b in zip(names, bounds, strict=True)
    }
