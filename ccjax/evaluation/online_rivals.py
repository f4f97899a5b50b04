"""The rivals without a survey, and the settings that were best for them on the tuning sites."""

import json
from pathlib import Path

from ccjax.evaluation.points import Point
from ccjax.radio.beams import Grid
from ccjax.trackers.options import WITHOUT_SURVEY
from ccjax.trackers.rivals.online.base import Online, OnlineNeighbour
from ccjax.trackers.rivals.online.learners import Bandit, CountTable

_KINDS: tuple[type[Online], ...] = CountTable, Bandit, OnlineNeighbour
RIVALS = dict(zip(WITHOUT_SURVEY, _KINDS, strict=True))
CURVES = Path(__file__).with_name("online_rivals.json")
"""For each rival, a curve for large codebooks and one for small ones. `make rivals` writes it."""
MOST_SMALL = 255  # pairs: half way, by ratio, between the two codebooks that were tuned on


def tuned_curve(name: str, grid: Grid) -> list[Point]:
    """A rival's settings from cheap to accurate, with their figures on the tuning sites."""
    size = "small" if grid.pairs <= MOST_SMALL else "large"
    points = [Point(**point) for point in json.loads(CURVES.read_bytes())[name][size]]
    for point in points:
        point.setting["rotation"] = min(point.setting["rotation"], grid.pairs)
    return points
