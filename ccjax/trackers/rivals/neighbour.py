"""Local search: the served pair and its nearest neighbours, and more of them after a drop."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import (
    RECOVERY,
    SECOND_LOOK,
    Knobs,
    Ladders,
    Link,
    Readings,
    Tracker,
    Verdict,
    basics,
    second_look,
)
from ccjax.trackers.votes import COUNTS, first
from ccjax.training import History


class Neighbour(Tracker):
    """Round two is centred on the strongest pair of round one."""

    def ladders(self) -> Ladders:
        return RECOVERY | SECOND_LOOK | {"first": COUNTS, "second": COUNTS[1:]}

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        around = self.grid.move(link.pair, self.grid.nearest_offsets(self.width))
        return memory, first(around, jnp.where(link.round == 0, knobs["first"], knobs["second"]))

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        verdict = second_look(knobs, link)
        return memory, verdict._replace(again=verdict.again | (link.pair != link.last_pair))


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Neighbour, History]:
    """There is nothing to learn."""
    return Neighbour(**basics(sweeps)), {}
