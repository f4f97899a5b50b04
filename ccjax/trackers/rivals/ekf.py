"""An extended Kalman filter on the angles of the strongest path, measured through probe powers."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, Real

from ccjax.base.trees import choose
from ccjax.settings import Settings
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.contract import (
    RECOVERY,
    SECOND_LOOK,
    UNHEARD_DB,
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

GAIN_DRIFT_DB = 1.5  # process noise of the peak in a slot, wide enough to follow fading
RATE_KEPT = 0.95  # a slot, so that an angle that is not measured stops drifting
RESTART_DB = 6.0  # a strongest pair this far down the predicted lobe belongs to another path
FLOOR_DB = 15.0  # further down lie sidelobes and noise, which the parabola does not describe


class Belief(NamedTuple):
    """Over the angle on each axis of the beam grid (in beams), its rate, and the peak in dB."""

    mean: Float[Array, " state"]
    covariance: Float[Array, "state state"]


def predict(belief: Belief, acceleration: Real[ArrayLike, ""]) -> Belief:
    """One slot of nearly constant angular velocity."""
    axes = len(belief.mean) // 2
    move = np.eye(2 * axes + 1, dtype="f4") + np.eye(2 * axes + 1, k=axes, dtype="f4")
    move[axes:-1, axes:], move[-1, -1] = RATE_KEPT * np.eye(axes, axes + 1), 1
    noise = jnp.concatenate([jnp.full(2 * axes, acceleration), jnp.full(1, GAIN_DRIFT_DB)]) ** 2
    covariance = move @ belief.covariance @ move.T + jnp.diag(noise)
    return Belief(mean=move @ belief.mean, covariance=covariance)


def update(
    belief: Belief,
    beams: Float[Array, "probe axis"],
    power_db: Float[Array, " probe"],
    weight: Float[Array, " probe"],
    curvature: Float[Array, " axis"],
) -> Belief:
    """Take in readings at `beams`, under a main lobe that is a parabola in dB.

    `weight` is each reading's inverse variance.
    """
    miss = belief.mean[: beams.shape[1]] - beams
    expected = belief.mean[-1] - (curvature * miss**2).sum(axis=1)
    jacobian = jnp.concatenate([-2 * curvature * miss, 0 * miss, jnp.ones((len(miss), 1))], axis=1)
    informed = jacobian.T * weight
    spread = jnp.eye(len(belief.mean)) + belief.covariance @ informed @ jacobian
    covariance = jnp.linalg.solve(spread, belief.covariance)
    mean = belief.mean + covariance @ informed @ (power_db - expected)
    return Belief(mean=mean, covariance=covariance)


class Ekf(Tracker):
    """It probes the pairs nearest its estimate, and starts afresh when the strongest is far off."""

    curvature: Float[Array, "4"]  # dB lost one beam off the peak

    @property
    def axes(self) -> Int[np.ndarray, " axis"]:
        return np.flatnonzero(self.grid.sizes > 1)

    def ladders(self) -> Ladders:
        filtering = {
            "acceleration": (0.01, 0.03, 0.06, 0.12, 0.25, 0.5),
            "error_db": (0.3, 1, 2, 4),
        }
        return RECOVERY | SECOND_LOOK | filtering | {"first": COUNTS, "second": COUNTS[1:]}

    def _at(self, pair: Int[Array, ""], power_db: Float[Array, ""]) -> Belief:
        count = len(self.axes)
        mean = jnp.concatenate([self.grid.point(pair)[self.axes], jnp.zeros(count), power_db[None]])
        return Belief(
            mean=mean, covariance=jnp.diag(jnp.array([0.2] * count + [0.1] * count + [4.0]))
        )

    def _beams(
        self, centre: Int[Array, ""], pairs: Int[Array, " probe"], belief: Belief
    ) -> Float[Array, "probe axis"]:
        """Coordinates of pairs, unwrapped to lie near the estimate."""
        base, sizes = self.grid.point(centre)[self.axes], self.grid.sizes[self.axes]
        turns = jnp.round((belief.mean[: len(sizes)] - base) / sizes) * self.grid.wrap
        return base + turns * sizes + self.grid.offset(centre, pairs)[:, self.axes]

    def start(self) -> Belief:
        return self._at(jnp.int32(0), jnp.float32(0))

    def propose(
        self, knobs: Knobs, link: Link, memory: Belief, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        belief = choose(link.round == 0, predict(memory, knobs["acceleration"]), memory)
        pairs = self.grid.move(link.pair, self.grid.nearest_offsets(self.width))
        miss = self._beams(link.pair, pairs, belief) - belief.mean[: len(self.axes)]
        spread = jnp.diag(belief.covariance)[: len(self.axes)] + 0.3
        order = jnp.argsort(jnp.where(pairs >= 0, (miss**2 / spread).sum(axis=1), jnp.inf))
        return belief, first(
            pairs[order], jnp.where(link.round == 0, knobs["first"], knobs["second"])
        )

    def observe(
        self, knobs: Knobs, link: Link, memory: Belief, seen: Readings
    ) -> tuple[Any, Verdict]:
        def lobe_db(pairs: Int[Array, " probe"], belief: Belief) -> Float[Array, " probe"]:
            miss = self._beams(link.pair, pairs, belief) - belief.mean[: len(self.axes)]
            return (self.curvature[self.axes] * miss**2).sum(axis=1)

        jumped = ~(lobe_db(link.pair[None], memory)[0] < RESTART_DB) & (link.power_db > UNHEARD_DB)
        belief = choose(jumped, self._at(link.pair, link.power_db), memory)
        near = (
            jnp.abs(self.grid.offset(link.pair, seen.pair)) ** 2 @ self.curvature < 1.5 * FLOOR_DB
        )
        below_db = link.power_db - seen.power_db
        weight = seen.ok * near * (below_db < FLOOR_DB) / (knobs["error_db"] + below_db / 3) ** 2
        beams = self._beams(link.pair, seen.pair, belief)
        belief = update(belief, beams, seen.power_db, weight, self.curvature[self.axes])
        return belief, second_look(knobs, link)


def fit(sweeps: Sweeps, seed: int, options: Settings) -> tuple[Ekf, History]:
    """Measure the main lobe's curvature on each axis from the best pair's two neighbours."""
    rows, curvature = np.flatnonzero(sweeps.usable), []
    for axis in np.eye(4, dtype=int):
        sides = [
            sweeps.power_db(rows, sweeps.grid.move(sweeps.best[rows], s * axis)) for s in (1, -1)
        ]
        fall_db = sweeps.best_db[rows] - (sides[0] + sides[1]) / 2
        fall_db = fall_db[~np.isnan(fall_db)]
        curvature.append(np.clip(np.median(fall_db) if len(fall_db) else 0, 0.05, 12))
    return Ekf(**basics(sweeps), curvature=jnp.float32(curvature)), {}
