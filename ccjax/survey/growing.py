"""An archive of powers that sweeps are added to. All that it held before stays as it was."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import atomic_write, check_writable
from ccjax.settings import Data, Radio
from ccjax.survey.readers.npz import VERSION, read_npz

GROWING = "power_db", "route", "time_s"
"""The arrays that gain an entry with each sweep."""


class GrowingSurvey:
    """Making one checks that the file can be written, and that it fits a rig with `beams`."""

    def __init__(self, path: Path, beams: tuple[int, int]) -> None:
        check_writable(path)
        self.path, self.beams = path, beams
        self._new: dict[str, list[Any]] = {name: [] for name in GROWING}
        self._old = {
            "power_db": np.zeros((0, *beams), np.float32),
            "route": np.zeros(0, int),
            "time_s": np.zeros(0),
        }
        self._others: dict[str, bytes] = {}
        if path.exists():
            self._read()

    def _read(self) -> None:
        survey = read_npz(self.path, Data(), Radio())
        if survey.power_db is None or survey.power_db.shape[1:] != self.beams:
            raise InputError(f"{self.path}: it was not recorded from a rig with these beams")
        self._old["route"] = np.zeros(survey.slots, int)
        with zipfile.ZipFile(self.path) as archive:
            members = {entry.lower().removesuffix(".npy"): entry for entry in archive.namelist()}
            if "time_s" not in members or "position_m" in members:
                raise InputError(
                    f"{self.path}: a rig records times and no positions, so its slots do not fit "
                    "those of this file; record to a new one"
                )
            for name, entry in members.items():
                if name in GROWING:
                    with archive.open(entry) as file:
                        self._old[name] = np.lib.format.read_array(file)
                elif name != "version":
                    self._others[entry] = archive.read(entry)

    @property
    def slots(self) -> int:
        return len(self._old["route"]) + len(self._new["route"])

    @property
    def first_free_route(self) -> int:
        """A number from which on no route of the file, named or numbered, is called."""
        labels = np.unique(self._old["route"])
        if labels.dtype.kind in "US":
            numbers = [
                int(label) for label in labels.tolist() if label.isascii() and label.isdigit()
            ]
            return max(len(labels), max(numbers, default=-1) + 1)
        return int(labels[-1]) + 1 if len(labels) else 0

    def add(self, power_db: np.ndarray, route: int, time_s: float) -> None:
        """Add one slot's sweep [tx, rx]."""
        for name, value in zip(GROWING, (power_db, route, time_s), strict=True):
            self._new[name].append(value)

    def save(self) -> None:
        """Write the file atomically, if anything has been added."""
        if not self._new["route"]:
            return
        arrays = {"version": np.array(VERSION)}
        for name, old in self._old.items():
            new = np.array(self._new[name], old.dtype.kind if old.dtype.kind in "US" else None)
            arrays[name] = np.concatenate([old, new.reshape(len(new), *old.shape[1:])])
        with atomic_write(self.path) as file, zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array)
            for entry, content in self._others.items():
                archive.writestr(entry, content)
