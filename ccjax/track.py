"""Run a bundle on a rig, with a live status line and a log of every probe."""

import csv
import time
from contextlib import closing
from pathlib import Path

from pydantic import Field

from ccjax.cli import command
from ccjax.errors import InputError
from ccjax.settings import Count, NonNegative, Settings

SAVE_EVERY_S = 10.0
BATCH = 64


class Tracking(Settings):
    """Without `slots` it runs until Ctrl-C. `learnt` keeps what is learnt in service."""

    bundle: str = Field(description="the bundle's folder")
    rig: str = Field(description="the rig's YAML file")
    log: str | None = None  # by default, named after the time
    learnt: str | None = None
    slots: Count | None = None
    period_s: NonNegative = 0.02
    route: int = 0  # what the rig's trigger is told


def track(given: Tracking) -> None:
    import numpy as np

    from ccjax.driver import Driver
    from ccjax.hardware.pacing import slots_until, stop_requests
    from ccjax.hardware.rig import Rig, read_rig
    from ccjax.progress import console

    driver, (settings, book) = Driver.load(given.bundle, given.learnt), read_rig(given.rig)
    if list(settings.beams) != driver.manifest["beams"]:
        raise InputError(
            f"{given.rig}: it has beams {list(settings.beams)}, and the bundle "
            f"{driver.manifest['beams']}"
        )
    log = Path(given.log or time.strftime("probes-%Y%m%d-%H%M%S.csv"))
    if log.exists():
        raise InputError(f"log={log}: it exists; choose another name")
    slots = probes = 0
    read: dict[tuple[int, int], float] = {}
    saved_at = time.monotonic()
    with (
        stop_requests() as stop,
        closing(Rig(settings, book)) as rig,
        log.open("x", newline="") as file,
        console.status("") as status,
    ):
        writer = csv.writer(file)
        writer.writerow(["time_s", "slot", "event", "tx", "rx", "power_db"])

        def measure(pairs: np.ndarray) -> np.ndarray:
            nonlocal probes
            power_db = np.full(len(pairs), np.nan)
            for at in range(0, len(pairs), BATCH):
                if stop.is_set():
                    raise KeyboardInterrupt
                part = slice(at, at + BATCH)
                power_db[part] = rig.measure(pairs[part])
                for (tx, rx), value in zip(pairs[part].tolist(), power_db[part], strict=True):
                    writer.writerow([f"{time.time():.4f}", slots, "probe", tx, rx, f"{value:.2f}"])
                    read[tx, rx], probes = value, probes + 1
                if np.isnan(power_db[part]).all():
                    break
            return power_db

        try:
            for slot in slots_until(stop, given.slots, given.period_s):
                rig.begin_slot(given.route, slot)
                read.clear()
                pair = driver.step(measure)
                event, power_db = (
                    "serve" if rig.serve(*pair) else "serve_failed",
                    read.get(pair, np.nan),
                )
                writer.writerow([f"{time.time():.4f}", slot, event, *pair, f"{power_db:.2f}"])
                file.flush()
                slots += 1
                status.update(
                    f"Slot {slot}: tx {pair[0]}, rx {pair[1]}, {power_db:.1f} dB, "
                    f"{probes / slots:.2f} probes per slot"
                )
                if given.learnt and time.monotonic() - saved_at > SAVE_EVERY_S:
                    driver.save(given.learnt)
                    saved_at = time.monotonic()
        except KeyboardInterrupt:
            pass
        finally:
            if given.learnt:
                driver.save(given.learnt)
    print(f"{slots} slots with {probes} probes; the log is {log}.")


if __name__ == "__main__":
    command(Tracking)(track)()
