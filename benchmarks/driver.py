"""The time of a slot at 1,024 pairs: from C, and through the driver, beside ONNX Runtime.

Each tracker is set to 95%, and serves the last routes of Munich uncut, on one thread.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from harness import Row, Timing, main, row, timed
from inputs import JOB, munich
from whole import OUT, run

from ccjax.driver import Driver
from ccjax.survey.sweeps import take_sweeps

ROUTES, ENDURED = 200, 1_000_000
SOURCES = {"recurrent": "run=surveyed", "adaptive": "beams=[64,16]"}
QUANTILES = {"median": 0.5, "p99": 0.99}


def readings() -> np.ndarray:
    """Powers [slot, tx, rx] of routes that training has not seen."""
    survey = munich()[0]
    slots = np.arange(survey.slots - ROUTES * JOB.scene.slots, survey.slots)
    sweeps, _ = take_sweeps(survey, slots, JOB.condition, JOB.seed, truth=False)
    every = np.arange(len(slots))[:, None], np.arange(sweeps.grid.pairs)
    return survey.book.as_surveyed(sweeps.power_db(*every)).astype("f4")


def own_times(driver: Driver, power_db: np.ndarray, slots: int) -> Iterator[float]:
    """Seconds in `step` and not in `measure`, over the readings again and again."""
    clock, measuring = time.perf_counter, 0.0

    def measure(pairs: np.ndarray) -> np.ndarray:
        nonlocal measuring
        measuring -= clock()
        read = now[pairs[:, 0], pairs[:, 1]]
        measuring += clock()
        return read

    for slot, now in enumerate(itertools.islice(itertools.cycle(power_db), slots)):  # noqa: B007
        if slot % JOB.scene.slots == 0:
            driver.reset()
        began, measuring = clock(), 0.0
        driver.step(measure)
        yield clock() - began - measuring


def from_c(bundle: Path, power_db: np.ndarray) -> list[float]:
    """The example host's own median and 99th percentile, in seconds."""
    subprocess.run(["make", "-s", "-j2"], cwd=bundle / "c", check=True)
    with tempfile.NamedTemporaryFile() as file:
        power_db.tofile(file.name)
        command = bundle / "c" / "host", file.name, str(JOB.scene.slots)
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [float(us) / 1e6 for us in re.findall(r"([\d.]+) us", printed)]


def loading(bundle: Path, native: bool, **environment: str) -> None:
    code = f"from ccjax.driver import Driver; Driver.load({str(bundle)!r}, native={native})"
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def first_load_s(bundle: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        loading(bundle, True, CCJAX_CACHE=cache)
        return time.perf_counter() - began


def tracker_rows(name: str, power_db: np.ndarray) -> Iterator[Row]:
    bundle = OUT / f"driver-{name}"
    words = f"export tracker={name} {SOURCES[name]} target_accuracy=0.95 out={bundle.name}"
    yield run(f"{name}_export", words)
    yield row(f"{name}_first_load", Timing(first_load_s(bundle)), {})
    ready = [timed(lambda native=native: loading(bundle, native), 3) for native in (True, False)]
    yield row(f"{name}_ready", ready[0], {"ONNX Runtime": ready[1]})
    drivers = [Driver.load(bundle, native=native) for native in (True, False)]
    ours, peer = (
        np.quantile([*own_times(driver, power_db, len(power_db))], [*QUANTILES.values()])
        for driver in drivers
    )
    for way, times in (("from_c", from_c(bundle, power_db)), ("driver", ours)):
        for kind, own_s, peer_s in zip(QUANTILES, times, peer, strict=True):
            yield row(f"{name}_{way}_{kind}", Timing(own_s), {"ONNX Runtime": Timing(peer_s)})
    before = psutil.Process().memory_info().rss
    total = Timing(sum(own_times(drivers[0], power_db, ENDURED)))
    growth_gb = (psutil.Process().memory_info().rss - before) / 1e9
    yield row(f"{name}_mean_of_a_million", total, {}, ENDURED) | {"growth_gb": growth_gb}


def rows() -> Iterator[Row]:
    if not (OUT / "surveyed" / "metrics.json").exists():
        brief = "rivals=[] report=false in_service=false hydra.run.dir=surveyed"
        run("training", f"train +exp=raytrace {brief}")
    power_db = readings()
    for name in SOURCES:
        yield from tracker_rows(name, power_db)


if __name__ == "__main__":
    main(rows, __doc__)
