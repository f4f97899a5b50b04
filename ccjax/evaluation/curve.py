"""Curves of accuracy against cost."""

import numpy as np
from jaxtyping import Float, Int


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
