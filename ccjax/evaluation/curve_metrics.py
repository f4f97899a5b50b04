"""From counts on routes to the figures of one setting, and of a curve through several."""

from typing import Any

import numpy as np
from jaxtyping import Float

from ccjax.base.trees import AnyArray
from ccjax.evaluation.curve import accuracy_within, probes_at
from ccjax.evaluation.episodes import Counts
from ccjax.evaluation.intervals import mean_interval, share_interval

# Every run is also read at these accuracies and these probes per slot.
USUAL_TARGETS = (0.95, 0.98, 0.99)
USUAL_BUDGETS = (2, 4, 8)


def _bounds(counts: Counts, pairs: int) -> tuple[Float[AnyArray, "*setting"], ...]:
    """The ends of the interval of accuracy, and then of cost."""
    least, most = mean_interval(counts.probes, counts.slots, pairs)
    return *share_interval(counts.hits, counts.scored), np.maximum(least, 1), most


def point_metrics(counts: Counts, pairs: int) -> dict[str, Any]:
    worst, best, least, most = map(float, _bounds(counts, pairs))
    return {
        "accuracy": float(counts.accuracy),
        "probes_per_slot": float(counts.cost),
        "intervals": {"accuracy": [worst, best], "probes_per_slot": [least, most]},
    }


def curve_metrics(counts: Counts, pairs: int, target: float) -> dict[str, Any]:
    accuracy, cost = counts.accuracy, counts.cost
    worst, best, least, most = _bounds(counts, pairs)

    def interval_at(level: float) -> list[float | None]:
        """Where the two edges of the curve's band cross an accuracy.

        A curve that doubles back can itself cross outside those, and the interval then holds that.
        """
        low, high = probes_at(best, least, level), probes_at(worst, most, level)
        if (own := probes_at(accuracy, cost, level)) is None:
            return [low, high]
        return [low and min(low, own), high and max(high, own)]

    return {
        "probes_at_target": probes_at(accuracy, cost, target),
        "probes_at": {str(t): probes_at(accuracy, cost, t) for t in USUAL_TARGETS},
        "accuracy_within": {str(b): accuracy_within(accuracy, cost, b) for b in USUAL_BUDGETS},
        "intervals": {
            "probes_at_target": interval_at(target),
            **{f"probes_at_{t}": interval_at(t) for t in USUAL_TARGETS},
        },
        "curve": {
            "accuracy": accuracy.tolist(),
            "probes_per_slot": cost.tolist(),
            "accuracy_low": worst.tolist(),
            "accuracy_high": best.tolist(),
        },
    }
