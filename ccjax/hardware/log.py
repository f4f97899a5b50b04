"""The log of a link: a line for each probe and each pair served, and how the link stands now."""

import csv
import time
from collections import deque
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ccjax.base.errors import InputError
from ccjax.native.protocol import Asked
from ccjax.settings import PLAUSIBLE_DB
from ccjax.trackers.reasons import Reason

COLUMNS = "time_s", "slot", "event", "tx", "rx", "power_db", "sweep", "estimated_accuracy"
RECENT_SLOTS = 200  # a few seconds' worth, over which the present cost is taken


class LastSweep(NamedTuple):
    at_slot: int  # counted over the whole log
    pairs: int
    reason: Reason


class Log:
    """It never replaces a file."""

    def __init__(self, path: str | Path) -> None:
        try:
            self._file = Path(path).open("x", newline="")  # noqa: SIM115
        except FileExistsError:
            raise InputError(f"log={path}: it exists; choose another name") from None
        self._writer, self._slot = csv.writer(self._file), 0
        self._read: dict[tuple[int, ...], float] = {}
        self._probes_by_slot = deque([0], RECENT_SLOTS + 1)
        self.slots = self.probes = 0
        self.served_db = np.nan
        self.last_sweep: LastSweep | None = None
        self._writer.writerow(COLUMNS)

    @property
    def recent_cost(self) -> float:
        """Probes per slot."""
        totals = self._probes_by_slot
        return (totals[-1] - totals[0]) / max(len(totals) - 1, 1)

    def new_link(self) -> None:
        self._slot = 0

    def probed(self, asked: Asked, power_db: np.ndarray) -> None:
        now, why = f"{time.time():.4f}", ""
        if asked.sweep:
            reason = Reason(asked.reason) if asked.reason in Reason else Reason.UNKNOWN
            self.last_sweep, why = LastSweep(self.slots, len(power_db), reason), reason.name.lower()
        good_db = np.where(np.abs(power_db) < PLAUSIBLE_DB, power_db, np.nan).tolist()
        for pair, value in zip(map(tuple, asked.pairs.tolist()), good_db, strict=True):
            self._writer.writerow([now, self._slot, "probe", *pair, f"{value:.2f}", why, ""])
            self._read[pair] = value
        self.probes += len(power_db)

    def served(self, pair: tuple[int, int], steered: bool, estimate: float | None) -> None:
        """End a slot."""
        self.served_db, event = self._read.get(pair, np.nan), "serve" if steered else "serve_failed"
        figures = f"{self.served_db:.2f}", "", "" if estimate is None else f"{estimate:.4f}"
        self._writer.writerow([f"{time.time():.4f}", self._slot, event, *pair, *figures])
        self._file.flush()
        self._read.clear()
        self._probes_by_slot.append(self.probes)
        self._slot, self.slots = self._slot + 1, self.slots + 1

    def close(self) -> None:
        self._file.close()
