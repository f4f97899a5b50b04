"""Sample and hold: keep the pair that the last sweep found."""

from typing import Any

from jaxtyping import Array, Float, Int

from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import Knobs, Link, Tracker, basics
from ccjax.training import History


class Hold(Tracker):
    """It sweeps periodically and, like every rival, after a drop."""

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        return memory, link.last_pair[None]


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Hold, History]:
    """There is nothing to learn."""
    return Hold(**basics(sweeps)), {}
