"""The trace file: pruned, quantised paths with the settings that made them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.radio.paths import Paths, gather_paths, to_angles, to_direction
from ccjax.settings import Scene

VERSION = 1
MAX_PATHS = 12  # of a slot; the tests show that the best pair stays within 0.1 dB
FLOOR_DB = 32.0  # paths this far under a slot's strongest are dropped
# What one integer step stands for: gain in dB, phase, delay, then azimuth and elevation twice.
STEPS = np.array([0.01, 2 * np.pi / 256, 5e-11, *[1e-4] * 4])


class Trace(NamedTuple):
    """Some routes of a scene, in the form in which they are stored."""

    position_m: np.ndarray  # [slot, 3]
    line_of_sight: np.ndarray  # [slot]
    count: np.ndarray  # type: ignore[assignment]  # [slot]: paths kept
    fields: np.ndarray  # [path, 7], in STEPS


def pack(paths: Paths, position_m: np.ndarray, line_of_sight: np.ndarray) -> Trace:
    """Prune and quantise paths."""
    amplitude = np.abs(paths.gain)
    keep = amplitude > amplitude[:, :1] * 10 ** (-FLOOR_DB / 20)
    keep &= keep.cumsum(axis=1) <= MAX_PATHS
    gain = paths.gain[keep]
    columns = [20 * np.log10(np.abs(gain)), np.angle(gain), paths.delay_s[keep]]
    columns += [*to_angles(paths.departure[keep]), *to_angles(paths.arrival[keep])]
    fields = (np.column_stack(columns) / STEPS).round().astype(np.int32)
    return Trace(position_m, line_of_sight, keep.sum(axis=1).astype(np.uint8), fields)


def unpack(trace: Trace) -> Paths:
    """The paths that a trace holds."""
    level_db, phase, delay_s, *angles = (trace.fields * STEPS).T
    gain = 10 ** (level_db / 20) * np.exp(1j * phase)
    listed = Paths(gain, delay_s, to_direction(*angles[:2]), to_direction(*angles[2:]))
    slots = len(trace.count)
    return gather_paths(np.repeat(np.arange(slots), trace.count), listed, slots)


def write_trace(path: Path, trace: Trace, settings: Scene) -> None:
    """Save a trace. Each byte of each field is stored as a plane, which compresses far better."""
    planes = trace.fields.astype("<i4").view(np.uint8).T
    arrays = trace._replace(fields=np.ascontiguousarray(planes))._asdict()
    with atomic_write(path) as file:
        np.savez_compressed(file, version=VERSION, settings=settings.model_dump_json(), **arrays)


def read_trace(path: Path) -> Trace:
    """Load what `write_trace` saved."""
    with np.load(path) as file:
        if file["version"] > VERSION:
            raise InputError(f"{path}: trace format {file['version']} needs a newer ccjax")
        trace = Trace(*(file[name] for name in Trace._fields))
    return trace._replace(fields=np.ascontiguousarray(trace.fields.T).view("<i4"))


def traced_with(path: Path) -> Scene:
    """The settings of a saved trace."""
    with np.load(path) as file:
        return Scene.model_validate_json(str(file["settings"]))
