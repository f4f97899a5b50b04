"""Run a bundle on a rig, with a live panel and a log of every probe. It needs no JAX."""

import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np
from rich.live import Live

from ccjax.base.errors import InputError
from ccjax.base.files import check_writable
from ccjax.base.progress import console
from ccjax.deploy.panel import panel
from ccjax.driver import Driver
from ccjax.hardware.log import Log
from ccjax.hardware.pacing import BETWEEN_STOPS, slots_until, stop_requests
from ccjax.hardware.rig import Rig, read_rig
from ccjax.settings import Tracking

USUAL_PERIOD_S = 0.02  # 5G NR's usual, for a bundle that was trained at no known period
SAVE_EVERY_S = 10.0  # the most learning that a kill loses


def _measure(rig: Rig, stop: Event, pairs: np.ndarray) -> np.ndarray:
    """In batches, so that Ctrl-C or a dead device ends a long sweep."""
    power_db = np.full(len(pairs), np.nan)
    for at in range(0, len(pairs), BETWEEN_STOPS):
        if stop.is_set():
            raise KeyboardInterrupt
        part = slice(at, at + BETWEEN_STOPS)
        power_db[part] = rig.measure(pairs[part])
        if np.isnan(power_db[part]).all():
            break
    return power_db


def track(given: Tracking) -> None:
    """Track until the slots run out, or until Ctrl-C."""
    settings, book = read_rig(given.rig)
    path = Path(given.log or time.strftime("probes-%Y%m%d-%H%M%S.csv"))
    if path.exists():
        raise InputError(f"log={path}: it exists; choose another name")
    if given.learnt:
        check_writable(Path(given.learnt))
    with console.status("Opening the bundle. Its step is compiled once on each machine."):
        driver = Driver.load(given.bundle, given.learnt, native=given.native)
    if list(settings.beams) != driver.manifest["beams"]:
        raise InputError(
            f"{given.rig}: it has beams {list(settings.beams)}, and the bundle "
            f"{driver.manifest['beams']}"
        )
    trained_s = driver.manifest.get("period_s") or USUAL_PERIOD_S
    period_s = trained_s if given.period_s is None else given.period_s
    with (
        stop_requests() as stop,
        closing(Rig(settings, book)) as rig,
        closing(Log(path)) as log,
        Live(console=console) as live,
        suppress(KeyboardInterrupt),
    ):
        driver.log, saved_at = log, time.monotonic()
        try:
            for slot in slots_until(stop, given.slots, period_s):
                rig.begin_slot(given.route, slot)
                pair = driver.step(partial(_measure, rig, stop), rig.serve)
                served = pair if driver.linked else None
                live.update(panel(log, served, driver.estimated_accuracy, rig.posture_is_stale))
                if given.learnt and time.monotonic() - saved_at > SAVE_EVERY_S:
                    driver.save(given.learnt)
                    saved_at = time.monotonic()
        finally:
            if given.learnt:
                driver.save(given.learnt)
    console.line(not console.is_terminal)  # only there does the panel end its last line
    print(f"{log.slots} slots with {log.probes} probes; the log is {path}.")
