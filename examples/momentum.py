"""A tracker from outside the package: it expects the beam to move on as it last moved."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import RECOVERY, Knobs, Ladders, Link, Tracker, basics
from ccjax.trackers.votes import COUNTS, first
from ccjax.training import History


class Momentum(Tracker):
    def ladders(self) -> Ladders:
        return RECOVERY | {"count": COUNTS}

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Array
    ) -> tuple[Any, Array]:
        move = self.grid.offset(link.earlier_pair, link.last_pair).clip(-1, 1)
        ahead = self.grid.move(link.last_pair, jnp.where(link.earlier_pair < 0, 0, move))
        centre = jnp.where(ahead < 0, link.last_pair, ahead)
        return memory, first(
            self.grid.move(centre, self.grid.nearest_offsets(self.width)), knobs["count"]
        )


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Momentum, History]:
    return Momentum(**basics(sweeps)), {}
