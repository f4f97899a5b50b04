"""The driver's own time for a slot, on the bundles that commands.py leaves."""

import itertools
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
import psutil
from harness import Row, Timing, main, row, timed
from whole import OUT

from ccjax.driver import Driver
from ccjax.runs.sample import load_sample

TIMED, ENDURED = 10_000, 1_000_000


def own_times(driver: Driver, slots: int) -> Iterator[float]:
    """Seconds in `step` and not in `measure`, over the run's sample routes again and again."""
    routes, clock = load_sample(OUT / "main")[0], time.perf_counter
    sample = itertools.cycle(
        [(index, slot) for route in routes for index, slot in enumerate(route)]
    )
    for index, power_db in itertools.islice(sample, slots):
        measuring = []

        def measure(
            pairs: np.ndarray, now: np.ndarray = power_db, spent: list = measuring
        ) -> np.ndarray:
            began = clock()
            read = now[pairs[:, 0], pairs[:, 1]]
            spent.append(clock() - began)
            return read

        if index == 0:
            driver.reset()
        began = clock()
        driver.step(measure)
        yield clock() - began - sum(measuring)


def resident_gb() -> float:
    return psutil.Process().memory_info().rss / 1e9


def rows() -> Iterator[Row]:
    for name in ("paper", "recurrent"):
        code = f"from ccjax.driver import Driver; Driver.load({str(OUT / name)!r})"
        ready = timed(lambda code=code: subprocess.run([sys.executable, "-c", code], check=True), 3)
        yield row(f"{name}_ready", ready, {})
        driver = Driver.load(OUT / name)
        times = list(own_times(driver, TIMED))
        for kind, share in (("median", 0.5), ("p99", 0.99)):
            yield row(f"{name}_{kind}", Timing(float(np.quantile(times, share))), {})
    before_gb, total_s = resident_gb(), sum(own_times(driver, ENDURED))
    growth = {"peak_gb": resident_gb() - before_gb}
    yield row("recurrent_mean_and_growth_over_a_million", Timing(total_s), {}, ENDURED) | growth


if __name__ == "__main__":
    main(rows, __doc__)
