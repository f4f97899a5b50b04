"""The sequences of reflections and transmissions that rays from the site can follow.

Sionna looks for these anew for every receiver. They depend only on the site, so they are found
once, each with the cone into which it sends its rays.
"""

from typing import Any, NamedTuple

import numpy as np

from ccjax.raytrace.scenes import mi, points, rt

MARGIN_SPACINGS = 8  # how far a cone reaches past its outermost ray


class Chains(NamedTuple):
    """One row a chain. Depths that it does not use have the interaction NONE."""

    interaction: np.ndarray  # [chain, depth]
    shape: np.ndarray  # [chain, depth]
    primitive: np.ndarray  # [chain, depth]
    vertex_m: np.ndarray  # [chain, depth, 3]
    image_m: np.ndarray  # [chain, 3]: where the site appears to be
    axis: np.ndarray  # [chain, 3]
    half_angle: np.ndarray  # [chain]
    rise: np.ndarray  # [chain, 2]: least and greatest z of its directions


def _sphere(count: int) -> np.ndarray:
    """Evenly spread unit vectors, on a Fibonacci lattice."""
    z = 1 - (2 * np.arange(count) + 1) / count
    azimuth = np.arange(count) * np.pi * (3 - np.sqrt(5))
    ring = np.sqrt(1 - z * z)
    return np.column_stack([ring * np.cos(azimuth), ring * np.sin(azimuth), z]).astype(np.float32)


def _intersect(scene: Any, origin: np.ndarray, direction: np.ndarray) -> list[np.ndarray]:
    """For the rays that hit: their indices, and the point, normal, shape and primitive."""
    import drjit as dr

    hit = scene.mi_scene.ray_intersect(mi.Ray3f(points(origin), mi.Vector3f(points(direction))))
    fields = hit.is_valid(), hit.p, hit.n, dr.reinterpret_array(mi.UInt, hit.shape), hit.prim_index
    dr.eval(fields)
    valid, *rest = (field.numpy().T for field in fields)
    return [np.flatnonzero(valid), *(array[valid] for array in rest)]


def _cones(chain: np.ndarray, direction: np.ndarray, margin: float) -> list[np.ndarray]:
    """Axis, half angle and range of rise that enclose the rays of each chain."""
    axis: np.ndarray = np.column_stack([np.bincount(chain, part) for part in direction.T])
    axis = axis / np.linalg.norm(axis, axis=1, keepdims=True).clip(1e-12)
    least = np.ones((3, len(axis)))
    cosine = np.einsum("ri,ri->r", axis[chain], direction)
    for row, values in zip(least, (cosine, direction[:, 2], -direction[:, 2]), strict=True):
        np.minimum.at(row, chain, values.astype(float))
    rise = np.column_stack([least[1] - margin, margin - least[2]])
    return [axis, np.arccos(least[0].clip(-1, 1)) + margin, rise]


def find_chains(scene: Any, site_m: tuple[float, ...], rays: int, depth: int) -> Chains:
    """Follow `rays` rays through every choice of reflection or transmission, to `depth`."""
    level = Chains(
        np.full((1, depth), rt.InteractionType.NONE),
        np.full((1, depth), rt.INVALID_SHAPE),
        np.full((1, depth), rt.INVALID_PRIMITIVE),
        np.zeros((1, depth, 3)),
        np.array([site_m]),
        np.array([[1.0, 0, 0]]),
        np.array([np.pi]),
        np.array([[-2.0, 2.0]]),
    )
    levels = [level]
    margin = MARGIN_SPACINGS * np.sqrt(4 * np.pi / rays)
    direction = _sphere(rays)
    origin = np.broadcast_to(np.array(site_m, "f4"), direction.shape)
    chain = np.zeros(rays, np.int64)
    for at in range(depth):
        ray, point, normal, shape, primitive = _intersect(scene, origin, direction)
        if not len(ray):
            break
        direction, chain = direction[ray], chain[ray]
        normal *= -np.sign(np.einsum("ri,ri->r", normal, direction))[:, None]
        # Triangles of one plane mirror alike, and every transmission leaves a ray as it was.
        _, first, face = np.unique(shape.astype(np.int64) << 32 | primitive, True, True)
        distance = np.einsum("fi,fi->f", normal[first], point[first] - site_m)
        planes = np.column_stack([normal[first] * 1e4, distance * 1e3]).round()
        plane = np.unique(planes, return_inverse=True, axis=0)[1][face]
        mirrored = direction - 2 * np.einsum("ri,ri->r", normal, direction)[:, None] * normal
        keys = np.r_[chain * (len(planes) + 1) + plane + 1, chain * (len(planes) + 1)]
        _, first, child = np.unique(keys, True, True)
        reflects, sample = first < len(ray), first % len(ray)
        level = Chains(*(field[chain[sample]] for field in level))
        kinds = rt.InteractionType.SPECULAR, rt.InteractionType.REFRACTION
        level.interaction[:, at] = np.where(reflects, *kinds)
        level.shape[:, at], level.primitive[:, at] = shape[sample], primitive[sample]
        level.vertex_m[:, at] = point[sample]
        height = np.einsum("ci,ci->c", level.image_m - point[sample], normal[sample])
        image = level.image_m - 2 * (reflects * height)[:, None] * normal[sample]
        direction, chain = np.r_[mirrored, direction], child
        origin = np.r_[point + 1e-3 * normal, point - 1e-3 * normal]
        level = Chains(*level[:4], image, *_cones(chain, direction, margin))
        levels.append(level)
    return Chains(*map(np.concatenate, zip(*levels, strict=True)))


def _in_cone(chains: Chains, chain: np.ndarray, position_m: np.ndarray, reach_m: Any) -> Any:
    """Whether a ball of radius `reach_m` around each position can touch its chain's cone."""
    offset = position_m - chains.image_m[chain]
    distance = np.linalg.norm(offset, axis=-1).clip(1e-9)
    slack = np.where(reach_m < distance, np.arcsin((reach_m / distance).clip(0, 1)), np.pi)
    angle = np.arccos(((offset * chains.axis[chain]).sum(-1) / distance).clip(-1, 1))
    rise, (low, high) = offset[..., 2] / distance, chains.rise[chain].T
    return (
        (angle <= chains.half_angle[chain] + slack) & (low - slack <= rise) & (rise <= high + slack)
    )


def chains_towards(chains: Chains, position_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices (position, chain) of every position that lies in a chain's cone.

    Runs of consecutive positions are tested together first, since a route keeps them close.
    """
    found = [(np.arange(len(position_m)), np.arange(len(chains.axis)))]
    for size in (128, 16):
        runs = [(p[i : i + size], c) for p, c in found for i in range(0, len(p), size)]
        found = []
        for run, chain in runs:
            centre = position_m[run].mean(axis=0)
            reach = np.linalg.norm(position_m[run] - centre, axis=1).max()
            found.append((run, chain[_in_cone(chains, chain, centre, reach)]))
    pairs = []
    for run, chain in found:
        i, j = np.nonzero(_in_cone(chains, chain, position_m[run, None], 0.0))
        pairs.append((run[i], chain[j]))
    position, chain = map(np.concatenate, zip(*pairs, strict=True))
    return position, chain
