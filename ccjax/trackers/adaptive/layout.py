"""A beam grid as arrays, so that one compiled program can serve many codebooks in pretraining."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.base.indexing import get
from ccjax.radio.beams import Grid

WINDOW = 16  # pairs around the strongest; with four-fold oversampling, two beamwidths each way
BESIDE = np.r_[np.eye(4), -np.eye(4)].astype("i4")  # one step each way along each axis
ROW_GAP = 2  # beams between a planar array's rows on the chart, which keeps them apart
NO_WRAP = 1e6  # the period of an axis whose ends are not neighbours


class Layout(NamedTuple):
    """Arrays by pair have a first row for pair -1, and may have spare rows at the end."""

    pairs: Int[Array, ""]
    sizes: Float[Array, "4"]
    period: Float[Array, "4"]
    point: Float[Array, "pair_or_none 4"]
    place: Float[Array, "pair_or_none 2"]  # on the chart's first two axes: the beam at each end
    window: Int[Array, "pair_or_none window"]  # the nearest other pairs, nearest first
    beside: Int[Array, "pair_or_none 8"]

    @property
    def places(self) -> int:
        """The pairs that there is room for."""
        return len(self.point) - 1

    def offset(self, start: Int[Array, ""], end: Int[Array, "*pair"]) -> Float[Array, "*pair 4"]:
        """The shortest offset from one pair to others. It is 0 if either is -1."""
        step = get(self.point, end + 1) - get(self.point, start + 1)
        step -= jnp.floor(step / self.period + 0.5) * self.period
        return step * ((start >= 0) & (end >= 0))[..., None]

    def distance(self, start: Int[Array, ""], end: Int[Array, "*pair"]) -> Float[Array, "*pair"]:
        """Steps along the grid's axes."""
        return jnp.abs(self.offset(start, end)).sum(axis=-1)


def layout_of(grid: Grid, places: int | None = None) -> Layout:
    """The layout of a grid, with room for `places` pairs."""
    pair = np.r_[-1, : grid.pairs, np.full((places or grid.pairs) - grid.pairs, -1)]
    point, column = grid.point(pair), pair[:, None]
    place = point[:, ::2] * (grid.sizes[1::2] + ROW_GAP) + point[:, 1::2]
    window = grid.move(column, grid.nearest_offsets(WINDOW + 1)[1:])
    beside = grid.move(column, BESIDE)
    arrays = {
        "pairs": np.int32(grid.pairs),
        "sizes": np.float32(grid.sizes),
        "period": np.float32(np.where(grid.wrap, grid.sizes, NO_WRAP)),
        "point": np.float32(point),
        "place": np.float32(np.where(column < 0, -2 * ROW_GAP, place)),
        "window": np.pad(window, ((0, 0), (0, WINDOW - window.shape[1])), constant_values=-1),
        "beside": np.where(beside == column, -1, beside),
    }
    return Layout(**jax.device_put(arrays))
