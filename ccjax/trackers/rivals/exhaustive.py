"""A full sweep in every slot."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import Knobs, Ladders, Link, Readings, Tracker, Verdict, basics
from ccjax.training import History


class Exhaustive(Tracker):
    """The ceiling on cost, and on what noisy readings allow."""

    def ladders(self) -> Ladders:
        return {"patience": (0,)}

    def propose(
        self, knobs: Knobs, link: Link, memory: Any, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        return memory, jnp.full(1, -1)

    def observe(self, knobs: Knobs, link: Link, memory: Any, seen: Readings) -> tuple[Any, Verdict]:
        return memory, Verdict(sweep_next=True)


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Exhaustive, History]:
    """There is nothing to learn."""
    return Exhaustive(**basics(sweeps)).replace(search=None), {}
