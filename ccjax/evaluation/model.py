"""A tracker with its tuned settings, and a record of the data that made it."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt32

from ccjax.evaluation.points import Point, operating_point
from ccjax.evaluation.search import Progress
from ccjax.evaluation.support import Support
from ccjax.radio.beams import BeamBook
from ccjax.trackers.contract import Tracker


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

    def warning(self, target_accuracy: float) -> str | None:
        """What to tell the user, if it was tuned on too little for a target."""
        return self.support.warning(target_accuracy) if self.support else None
