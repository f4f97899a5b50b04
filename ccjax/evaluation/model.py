"""A tracker with its tuned settings, and a record of the data that made it."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import UInt32
from scipy.special import logit

from ccjax.evaluation.curve import best_points
from ccjax.evaluation.episodes import Setting
from ccjax.evaluation.points import Point, operating_point
from ccjax.evaluation.search import Progress
from ccjax.evaluation.support import Support
from ccjax.radio.beams import BeamBook
from ccjax.trackers.audited import Audited, Curve
from ccjax.trackers.contract import Tracker
from ccjax.trackers.step import UNTUNED

MISS_RATES = 1e-3, 0.9  # the least and the most that validation is taken to show
CURVE_STEP = 64  # points are rounded up to this, so that models share compiled programs


class Model(NamedTuple):
    """`curve` and `all_in_curve` are the settings that were best on validation.

    A model of version 1 has None for all that follows them.
    """

    tracker: Tracker
    book: BeamBook
    curve: list[Point]
    all_in_curve: list[Point]
    rules: dict[str, float] | None = None  # of the link that it was tuned for
    support: Support | None = None
    progress: Progress | None = None  # of the search for `curve`
    trained_on: UInt32[np.ndarray, " trained"] | None = None  # fingerprints of slots
    tuned_on: UInt32[np.ndarray, " tuned"] | None = None

    def point(self, target_accuracy: float, all_in: bool = False) -> Point:
        """The point to run at, on stretches or on uncut routes."""
        scarcity = self.support.scarcity(target_accuracy) if self.support else 1.0
        return operating_point(
            self.all_in_curve if all_in else self.curve, target_accuracy, scarcity
        )

    def audited(self, all_in: bool = False) -> Audited:
        """The tracker with audits, which steer it along one of its curves."""
        curve = self.all_in_curve if all_in else self.curve
        accuracy, cost = np.array([(point.accuracy, point.cost) for point in curve]).T
        settings = [UNTUNED | point.setting for point in curve]
        arrays: dict[str, Any] = {
            "knobs": {name: np.array([s[name] for s in settings], "f4") for name in settings[0]},
            "cost": cost,
            "miss_logit": logit((1 - accuracy).clip(*MISS_RATES)),
            "unbeaten": np.isin(np.arange(len(curve)), best_points(accuracy, cost)),
        }
        # Padding counts as beaten, so it is never steered to.
        padded = jax.tree.map(lambda x: np.pad(x, (0, -len(x) % CURVE_STEP)), arrays)
        return Audited.around(self.tracker, Curve(**jax.device_put(padded)))

    def audited_setting(self, point: Point, target_accuracy: float, all_in: bool) -> Setting:
        """The knobs of `audited`, to start from a point of its curve."""
        index = (self.all_in_curve if all_in else self.curve).index(point)
        return {"point": index, "target_accuracy": target_accuracy}

    def warning(self, target_accuracy: float) -> str | None:
        """What to tell the user, if it was tuned on too little for a target."""
        return self.support.warning(target_accuracy) if self.support else None
