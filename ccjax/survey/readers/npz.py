"""Surveys as NumPy archives, of powers or of paths."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write
from ccjax.radio.paths import Paths, gather_paths, to_direction
from ccjax.settings import Data, Radio
from ccjax.survey.readers.recording import Recording, filled, slot_order, to_survey
from ccjax.survey.survey import Mount, Simulation, Survey

VERSION = 1
MAX_BYTES = 2**34  # unpacked: the most readings that a survey may have, as doubles
MAX_PATHS = 32  # a wideband sweep's work grows with the square of this
ANGLES = [f"{end}_{a}_deg" for end in ("departure", "arrival") for a in ("azimuth", "elevation")]


def _load(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        if size <= MAX_BYTES:
            with np.load(path) as file:
                return {name.lower(): np.asarray(file[name]) for name in file.files}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: the file is empty, cut off or not an .npz archive") from error
    except (ValueError, MemoryError) as error:
        raise InputError(f"{path}: it should hold plain numeric arrays ({error})") from error
    raise InputError(f"{path}: it unpacks to more than the limit of {MAX_BYTES >> 30} GiB")


def _array(
    path: Path, arrays: dict[str, np.ndarray], name: str, *shapes: tuple[int, ...]
) -> np.ndarray:
    """An array of real numbers with one of `shapes`, where -1 is any length."""
    if name not in arrays:
        raise InputError(f"{path}: no array {name}; it holds {', '.join(arrays) or 'nothing'}")
    array = arrays[name]
    kinds = {"route": "iufUS", "gain": "iufc"}.get(name, "iuf")
    fits = (
        len(s) == array.ndim and all(n in (-1, m) for n, m in zip(s, array.shape, strict=True))
        for s in shapes
    )
    if array.dtype.kind not in kinds or not any(fits):
        wanted = " or ".join(str(list(shape)).replace("-1", "any") for shape in shapes)
        raise InputError(
            f"{path}: {name} is {array.dtype} {list(array.shape)}; it should be numbers {wanted}"
        )
    return array


def _recording(path: Path, arrays: dict[str, np.ndarray], power: np.ndarray) -> Recording:
    slots = len(power)
    shapes: dict[str, list[tuple[int, ...]]] = {
        "route": [(slots,), (slots, 1)],
        "time_s": [(slots,), (slots, 1)],
        "position_m": [(slots, 2), (slots, 3)],
    }
    found = {
        name: _array(path, arrays, name, *shape) for name, shape in shapes.items() if name in arrays
    }
    route, time_s = (found[name].ravel() if name in found else None for name in ("route", "time_s"))
    position = found["position_m"].astype(float) if "position_m" in found else None
    return Recording(
        path, power, "db", route, time_s if time_s is None else time_s.astype(float), position
    )


def _path_survey(path: Path, arrays: dict[str, np.ndarray], radio: Radio) -> Survey:
    gain = _array(path, arrays, "gain", (-1, -1))
    recording = _recording(path, arrays, gain)
    order, route = slot_order(recording)
    gain = np.nan_to_num(gain[order])
    delay_s, *angles = (
        _array(path, arrays, name, gain.shape)[order][gain != 0] for name in ("delay_s", *ANGLES)
    )
    if not gain.any() or np.abs(gain).max() > 1:
        raise InputError(f"{path}: gain should be linear amplitudes, above 0 and at most 1")
    for name, values, limit in zip(
        ("delay_s", *ANGLES), (delay_s, *angles), (0.1, 360, 90, 360, 90), strict=True
    ):
        if not (valid := np.abs(values) <= limit).all():
            slot = order[np.nonzero(gain)[0][valid.argmin()]]
            raise InputError(
                f"{path}, slot {slot}: {name} is {values[valid.argmin()]:g}; it should be "
                f"within ±{limit}"
            )
    radians = np.deg2rad(angles)
    listed = Paths(gain[gain != 0], delay_s, to_direction(*radians[:2]), to_direction(*radians[2:]))
    paths = gather_paths(np.nonzero(gain)[0], listed, len(gain)).take(np.s_[:, :MAX_PATHS])
    mount = Mount(
        **{name: float(_array(path, arrays, name, ())) for name in Mount._fields if name in arrays}
    )
    simulation = Simulation(paths, mount, radio)
    time_s, position = (
        x if x is None else x[order] for x in (recording.time_s, recording.position_m)
    )
    return Survey(
        route=route,
        book=simulation.book,
        simulation=simulation,
        time_s=time_s,
        position_m=filled(position, route),
    )


def _are_paths(names: Collection[str]) -> bool:
    return "gain" in names and "power_db" not in names


def holds_paths(path: Path) -> bool:
    """Whether a file is an archive of paths, by the names in it alone."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _are_paths([Path(name).stem.lower() for name in archive.namelist()])


def read_npz(path: Path, data: Data, radio: Radio) -> Survey:
    """A survey of powers or, if the file has `gain` instead, of paths to be swept with `radio`."""
    arrays = _load(path)
    if "version" in arrays and _array(path, arrays, "version", ()) > VERSION:
        raise InputError(f"{path}: survey format {arrays['version']} needs a newer ccjax")
    if _are_paths(arrays):
        return _path_survey(path, arrays, radio)
    power = _array(path, arrays, "power_db", (-1, -1, -1), (-1, -1))
    return to_survey(_recording(path, arrays, np.atleast_3d(power)), data)


def write_npz(path: Path, power_db: np.ndarray, route: np.ndarray, **optional: ArrayLike) -> None:
    """Save a survey of powers [slot, tx, rx], with `time_s` and `position_m` if given."""
    with atomic_write(path) as file:
        np.savez(file, version=VERSION, power_db=power_db, route=route, **optional)  # type: ignore[arg-type]
