"""Street routes: shortest paths through open ground, under costs that differ for each route."""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra

from ccjax.base.errors import InputError
from ccjax.raytrace.scenes import blocked, ground_height
from ccjax.settings import Scene

CELL_M = 1.0  # of the map of open ground: fine enough to find an alley
STEEPEST = 0.5  # slope of a street; anything steeper is a wall
ATTEMPTS = 50  # at a route that clips no corner; nearly all succeed at the first


class Streets(NamedTuple):
    """The largest stretch of connected open ground around the site, as a graph."""

    position_m: np.ndarray  # [node, 3]
    edges: sparse.csr_array  # lengths in metres


def find_streets(scene: Any, settings: Scene) -> Streets:
    """Map the ground within `radius_m`, keeping a cell clear of every wall."""
    axis = np.arange(-settings.radius_m, settings.radius_m + CELL_M / 2, CELL_M)
    offset = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1)
    xy = offset + settings.site_m[:2]
    height = ground_height(scene, xy.reshape(-1, 2)).reshape(xy.shape[:2])
    relief = ndimage.morphological_gradient(np.nan_to_num(height, nan=1e4), size=3)
    is_open = np.isfinite(height) & (relief < 2 * STEEPEST * CELL_M)
    regions, _ = ndimage.label(is_open & (np.linalg.norm(offset, axis=-1) <= settings.radius_m))
    sizes = np.bincount(regions.ravel())[1:]
    if sizes.max(initial=0) < 25:
        raise InputError(
            f"scene.site_m={list(settings.site_m)}: no open ground within "
            f"scene.radius_m={settings.radius_m:g} of it"
        )
    street = regions == 1 + sizes.argmax()
    position = np.column_stack([xy[street], height[street]])
    node = np.pad(
        np.where(street, street.cumsum().reshape(street.shape) - 1, -1),
        1,
        "constant",
        constant_values=-1,
    )
    i, j = np.nonzero(node >= 0)
    ends = np.concatenate([node[i + a, j + b] for a, b in ((1, 0), (0, 1), (1, 1), (1, -1))])
    starts, ends = np.tile(node[i, j], 4)[ends >= 0], ends[ends >= 0]
    length = np.linalg.norm(position[starts] - position[ends], axis=1)
    edges = sparse.csr_array((length, (starts, ends)), shape=(len(position),) * 2)
    return Streets(position, (edges + edges.T).tocsr())


def _wander(streets: Streets, length_m: float, rng: np.random.Generator) -> np.ndarray:
    """Nodes of a walk of about `length_m` or more, from one random destination to the next."""
    waves = streets.position_m[:, :2] @ rng.normal(0, 0.12, (2, 6)) + rng.uniform(0, 7, 6)
    cost = np.exp(0.3 * np.cos(waves).sum(axis=1))
    edges = streets.edges.copy()
    edges.data *= cost[edges.indices]
    walk = [int(rng.integers(len(cost)))]
    while len(walk) * CELL_M < length_m:
        _, previous = dijkstra(edges, indices=walk[-1], return_predecessors=True)
        far = np.linalg.norm(streets.position_m - streets.position_m[walk[-1]], axis=1)
        leg = [int(rng.choice(np.flatnonzero(far >= min(length_m, 0.7 * far.max()))))]
        while previous[leg[-1]] != walk[-1]:
            leg.append(int(previous[leg[-1]]))
        walk += leg[::-1]
    return streets.position_m[walk]


def draw_route(scene: Any, streets: Streets, settings: Scene, index: int) -> np.ndarray:
    """Positions [slot, 3] of route `index`, which depend on no other route."""
    rng = np.random.default_rng([settings.seed, index])
    along = np.arange(settings.slots) * rng.uniform(*settings.speed_mps) * settings.slot_s
    along += rng.uniform(0, CELL_M)
    for _ in range(ATTEMPTS):
        walk = _wander(streets, 1.1 * along[-1] + 5 * CELL_M, rng)
        walk = ndimage.gaussian_filter1d(walk, 2.0, axis=0, mode="nearest")
        walk += [*rng.uniform(-0.4, 0.4, 2) * CELL_M, settings.height_m]
        walked = np.r_[0, np.linalg.norm(np.diff(walk, axis=0), axis=1).cumsum()]
        route = np.column_stack([np.interp(along, walked, column) for column in walk.T])
        if walked[-1] >= along[-1] and not blocked(scene, route[:-1], route[1:]).any():
            return route.astype(np.float32)
    raise InputError(f"scene.name={settings.name}: no route of {along[-1]:.0f} m avoids the walls")
