"""The chart's input, made of the angles of the pairs served lately (III-B, eq. 17–18)."""

from typing import Annotated

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from pydantic import Field

from ccjax.radio.beams import BeamBook
from ccjax.settings import Features, Positive

LONGEST_DWELL = 3  # τ is capped, or a pair that is held for long would stray across the chart
COLUMNS = {"both": [0, 1, 2, 3], "azimuth": [0, 2], "elevation": [1, 3]}  # of `pair_angles`


def pair_angles(book: BeamBook) -> Float[np.ndarray, "pair 4"]:
    """Azimuth and elevation at the receiver, then at the transmitter, in quarter turns."""
    tx, rx = np.divmod(np.arange(book.grid.pairs), len(book.rx.index))
    ends = (book.rx, rx), (book.tx, tx)
    return np.column_stack([a[i] for s, i in ends for a in (s.azimuth_deg, s.elevation_deg)]) / 90


class Vector(Features):
    """The paper's 3- or 5-vector. Another feature subclasses this and overrides `__call__`.

    τ is the time since the served pair last changed, bounded.
    """

    def rows(self, angles: Float[Array, "slot 4"], dwell: Array) -> Float[Array, "window column"]:
        """x of each slot in the window, latest first."""
        chosen = angles[self.delay :, np.array(COLUMNS[self.angles])]
        tau = jnp.minimum(dwell, LONGEST_DWELL) / (8 * LONGEST_DWELL) * self.time
        return jnp.concatenate([chosen, jnp.broadcast_to(tau, (len(chosen), 1))], axis=1)

    def __call__(self, angles: Float[Array, "slot 4"], dwell: Array) -> Float[Array, " feature"]:
        return self.rows(angles, dwell).ravel()


class Moment(Vector):
    """The raw second moment over the window (eq. 17), scaled as in eq. 18.

    Each x gains a constant 1. That keeps the angles' signs, and the norm away from zero.
    """

    window: Annotated[int, Field(ge=1, le=64)] = 2
    omega: Positive = 1.0
    sigma: Positive = 8.0

    def __call__(self, angles: Float[Array, "slot 4"], dwell: Array) -> Float[Array, " feature"]:
        x = jnp.pad(self.rows(angles, dwell), ((0, 0), (0, 1)), constant_values=1)
        moment = x.T @ x / len(x)
        beta = 1 + 1 / (2 * self.sigma)
        return (self.omega ** (beta - 1) * moment / (moment**2).sum() ** (beta / 2)).ravel()
