"""Paths to many positions: our candidate chains, through Sionna's image method and fields."""

from typing import Any

import numpy as np

from ccjax.radio.paths import Paths, gather_paths
from ccjax.raytrace.chains import Chains, chains_towards
from ccjax.raytrace.scenes import mi, points

import drjit as dr  # isort: skip
from sionna.rt.path_solvers.field_calculator import FieldCalculator  # isort: skip
from sionna.rt.path_solvers.image_method import ImageMethod  # isort: skip
from sionna.rt.path_solvers.paths_buffer import PathsBuffer  # isort: skip

BATCH = 512  # positions in one call, which bounds the memory of their candidate paths


def _candidates(chains: Chains, position: np.ndarray, chain: np.ndarray) -> Any:
    """Sionna's buffer of candidate paths, with one for each (position, chain)."""
    buffer = PathsBuffer(len(chain), chains.shape.shape[1], diffraction=False)
    for target, values in (
        (buffer.target_indices, position),
        (buffer.interaction_types.array, chains.interaction[chain]),
        (buffer.shapes.array, chains.shape[chain]),
        (buffer.primitives.array, chains.primitive[chain]),
        (buffer.vertices_x.array, chains.vertex_m[chain, :, 0]),
        (buffer.vertices_y.array, chains.vertex_m[chain, :, 1]),
        (buffer.vertices_z.array, chains.vertex_m[chain, :, 2]),
        (buffer.probs.array, np.ones(chains.shape[chain].shape)),
    ):
        source = type(target)(values.ravel().astype(np.float32 if dr.is_float_v(target) else "u4"))
        dr.scatter(target, source, dr.arange(mi.UInt, values.size))
    buffer.advance_paths_counter(len(chain))
    buffer.schedule()
    dr.eval()
    return buffer


def _solve_batch(scene: Any, chains: Chains, position_m: np.ndarray) -> list[np.ndarray]:
    """The position index, gain, delay, departure and arrival of each valid path."""
    site, targets = points(chains.image_m[0]), points(position_m)
    upright = dr.zeros(mi.Point3f, 1), dr.zeros(mi.Point3f, len(position_m))
    dr.make_opaque(site, targets, *upright)
    ends = {"src_positions": site, "tgt_positions": targets, "diffraction": False}
    buffer = _candidates(chains, *chains_towards(chains, position_m))
    buffer = ImageMethod()(scene=scene.mi_scene, paths=buffer, diffraction_lit_region=True, **ends)
    buffer.discard_invalid()
    if not buffer.buffer_size:
        return [np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros((0, 3)), np.zeros((0, 3))]
    patterns = scene.tx_array.antenna_pattern.patterns
    buffer = FieldCalculator()(
        wavelength=scene.wavelength,
        paths=buffer,
        samples_per_src=1,
        src_orientations=upright[0],
        tgt_orientations=upright[1],
        src_antenna_patterns=patterns,
        tgt_antenna_patterns=patterns,
        **ends,
    )
    gain = buffer.a[0][0]
    fields = buffer.target_indices, gain.real, gain.imag, buffer.tau, buffer.k_tx, buffer.k_rx
    dr.eval(fields, buffer.valid)
    slot, real, imag, *geometry = (field.numpy().T[buffer.valid.numpy()] for field in fields)
    return [slot.astype(int), real + 1j * imag, *geometry]


def _without_twins(paths: Paths) -> Paths:
    """Silence each path that repeats an earlier one, as two chains through one plane do."""
    same = np.abs(paths.delay_s[:, :, None] - paths.delay_s[:, None]) < 3e-11
    for direction in (paths.departure, paths.arrival):
        same &= np.linalg.norm(direction[:, :, None] - direction[:, None], axis=-1) < 2e-4
    return paths._replace(gain=np.where(np.tril(same, -1).any(axis=2), 0, paths.gain))


def solve(scene: Any, chains: Chains, position_m: np.ndarray) -> Paths:
    """Every path from the site to each position. No position affects another's result."""
    batches = []
    for start in range(0, len(position_m), BATCH):
        slot, *rest = _solve_batch(scene, chains, position_m[start : start + BATCH])
        batches.append([slot + start, *rest])
    slot, gain, delay, departure, arrival = map(np.concatenate, zip(*batches, strict=True))
    gain = gain * np.exp(-2j * np.pi * float(scene.frequency[0]) * delay.astype(float))
    # The image method has no first vertex to aim at on the direct path.
    departure = np.where(np.isnan(departure), -arrival, departure)
    listed = Paths(gain, delay, departure, arrival)
    return _without_twins(gather_paths(slot, listed, len(position_m)))
