"""Slots on a clock, until they run out or the user stops them."""

import itertools
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

BETWEEN_STOPS = 64  # probes of a sweep between looks for Ctrl-C: about a second's worth


@contextmanager
def stop_requests() -> Iterator[Event]:
    """An event that Ctrl-C or SIGTERM sets, so that work ends between probes and not within."""
    stop = Event()
    before = {n: signal.signal(n, lambda *_: stop.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def slots_until(stop: Event, slots: int | None, period_s: float) -> Iterator[int]:
    """Slot numbers, at least `period_s` apart."""
    for slot in itertools.count() if slots is None else range(slots):
        if stop.is_set():
            return
        due = time.monotonic() + period_s
        yield slot
        time.sleep(max(due - time.monotonic(), 0))
