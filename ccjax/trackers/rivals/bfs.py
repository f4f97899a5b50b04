"""The paper's predecessor: two candidates, each from a breadth-first search in the chart."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.charted import Charted, fit_chart, merged, remember
from ccjax.trackers.contract import Knobs, Link, basics
from ccjax.trackers.options import ChartOptions
from ccjax.training import History

CELLS = 512  # along the chart's longer axis: fine enough that different pairs seldom share one
LABELLED = 4096  # a search measures the distance to each, so only the commonest cells are kept


class Memory(NamedTuple):
    served: Int[Array, " history"]
    point: Float[Array, " axis"]
    located: Int[Array, ""]
    visited: Float[Array, ""]  # cells that the two searches passed


class Bfs(Charted):
    """The chart is a raster labelled with the next best pairs, the commonest first in each cell.

    A breadth-first search on a raster meets cells in the order of their city-block distance, so
    its result is the least such distance. The second search passes over the first one's label.
    """

    cell_size: Float[Array, ""]
    cells: Float[Array, "axis labelled"]
    labels: Int[Array, " labelled"]

    def start(self) -> Memory:
        none = jnp.int32(-1)
        return Memory(
            served=jnp.full(self.history, none),
            point=jnp.zeros(self.chart.axes),
            located=none,
            visited=jnp.float32(0),
        )

    def propose(
        self, knobs: Knobs, link: Link, memory: Memory, position_m: Float[Array, "2"]
    ) -> tuple[Any, Int[Array, " probe"]]:
        served = remember(memory.served, link, link.last_pair)
        point = self.chart.encode(self.input(served, link.dwell))
        steps = jnp.abs(self.cells - jnp.floor(point / self.cell_size)[:, None]).sum(axis=0)
        located = self.labels[steps.argmin()]
        further = jnp.where(self.labels == located, 4 * CELLS, steps)
        other = self.labels[further.argmin()]
        radius = jnp.stack([steps.min(), further.min()])
        visited = (2 * radius * (radius + 1) + 1).sum()
        memory = Memory(served=served, point=point, located=located, visited=visited)
        return memory, jnp.stack([located, jnp.where(other == located, -1, other)])

    def info(self, memory: Memory) -> dict[str, Array]:
        found = {"point": memory.point, "located": memory.located}
        return found | {"searched": jnp.int32(2), "visited": memory.visited}


def fit(sweeps: Sweeps, seed: int, options: ChartOptions) -> tuple[Bfs, History]:
    """Train the same chart as the paper's tracker, and label its raster."""
    charting, rows = fit_chart(sweeps, seed, options), sweeps.steps()
    size = np.float32(max(np.ptp(charting.points[rows], axis=0).max() / CELLS, 1e-6))
    points, labels, _ = merged(charting.points[rows], sweeps.best[rows + 1], float(size))
    cells = np.floor(points[:LABELLED] / size).T
    raster = {"cell_size": size, "cells": cells, "labels": labels[:LABELLED]}
    return Bfs(**basics(sweeps), **charting.fields, **jax.device_put(raster)), charting.history
