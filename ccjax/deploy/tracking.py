"""Run a bundle on a rig, with a live status line and a log of every probe. It needs no JAX."""

import csv
import time
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from ccjax.base.errors import InputError
from ccjax.base.files import check_writable
from ccjax.base.progress import console
from ccjax.driver import Driver
from ccjax.hardware.pacing import BETWEEN_STOPS, slots_until, stop_requests
from ccjax.hardware.rig import Rig, read_rig
from ccjax.settings import Tracking

USUAL_PERIOD_S = 0.02  # 5G NR's usual, for a bundle that was trained at no known period
SAVE_EVERY_S = 10.0  # the most learning that a kill loses


class _LoggedRig:
    """Measures and serves, and writes a line for each."""

    def __init__(self, rig: Rig, writer: Any, stop: Event) -> None:
        self.rig, self.writer, self.stop = rig, writer, stop
        self.slots = self.probes = 0
        self._read: dict[tuple[int, int], float] = {}
        writer.writerow(["time_s", "slot", "event", "tx", "rx", "power_db"])

    def _write(self, event: str, pair: tuple[int, int], power_db: float) -> None:
        self.writer.writerow([f"{time.time():.4f}", self.slots, event, *pair, f"{power_db:.2f}"])

    def measure(self, pairs: np.ndarray) -> np.ndarray:
        power_db = np.full(len(pairs), np.nan)
        for at in range(0, len(pairs), BETWEEN_STOPS):
            if self.stop.is_set():
                raise KeyboardInterrupt
            part = slice(at, at + BETWEEN_STOPS)
            power_db[part] = self.rig.measure(pairs[part])
            for (tx, rx), value in zip(pairs[part].tolist(), power_db[part], strict=True):
                self._write("probe", (tx, rx), value)
                self._read[tx, rx], self.probes = value, self.probes + 1
            if np.isnan(power_db[part]).all():
                break
        return power_db

    def serve(self, pair: tuple[int, int]) -> float:
        """End the slot, and return the served pair's reading in it."""
        power_db = self._read.get(pair, np.nan)
        self._write("serve" if self.rig.serve(*pair) else "serve_failed", pair, power_db)
        self._read.clear()
        self.slots += 1
        return power_db


def track(given: Tracking) -> None:
    """Track until the slots run out, or until Ctrl-C."""
    driver, (settings, book) = Driver.load(given.bundle, given.learnt), read_rig(given.rig)
    if list(settings.beams) != driver.manifest["beams"]:
        raise InputError(
            f"{given.rig}: it has beams {list(settings.beams)}, and the bundle "
            f"{driver.manifest['beams']}"
        )
    log = Path(given.log or time.strftime("probes-%Y%m%d-%H%M%S.csv"))
    if log.exists():
        raise InputError(f"log={log}: it exists; choose another name")
    trained_s = driver.manifest.get("period_s") or USUAL_PERIOD_S
    period_s = trained_s if given.period_s is None else given.period_s
    if given.learnt:
        check_writable(Path(given.learnt))
    with (
        stop_requests() as stop,
        closing(Rig(settings, book)) as rig,
        log.open("x", newline="") as file,
        console.status("") as status,
        suppress(KeyboardInterrupt),
    ):
        logged, saved_at = _LoggedRig(rig, csv.writer(file), stop), time.monotonic()
        try:
            for slot in slots_until(stop, given.slots, period_s):
                rig.begin_slot(given.route, slot)
                power_db = logged.serve(pair := driver.step(logged.measure))
                file.flush()
                estimate = driver.estimated_accuracy
                status.update(
                    f"Slot {slot}: tx {pair[0]}, rx {pair[1]}, {power_db:.1f} dB, "
                    f"{logged.probes / logged.slots:.2f} probes per slot"
                    + ("" if estimate is None else f", an estimated {estimate:.1%} within 1 dB")
                    + "; the posture sensor is silent" * rig.posture_is_stale
                )
                if given.learnt and time.monotonic() - saved_at > SAVE_EVERY_S:
                    driver.save(given.learnt)
                    saved_at = time.monotonic()
        finally:
            if given.learnt:
                driver.save(given.learnt)
    print(f"{logged.slots} slots with {logged.probes} probes; the log is {log}.")
