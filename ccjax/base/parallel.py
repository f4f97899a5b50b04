"""Run trackers side by side. One alone keeps about one core busy, as its arrays are small."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextvars import ContextVar
from threading import Event

from ccjax.base.progress import bars

MOST_THREADS = 4  # tracing holds the interpreter's lock, so more threads only add memory
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


def stop_if_cancelled() -> None:
    """Long loops call this, so that Ctrl-C or another task's error ends them."""
    if (stop := _stop.get()) and stop.is_set():
        raise CancelledError


def usable_cores() -> list[int]:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def in_parallel[T](tasks: Mapping[str, Callable[[], T]], label: str) -> dict[str, T]:
    """The result of each task, in order. JAX compiles and runs without the interpreter's lock."""
    stop = Event()
    pool = ThreadPoolExecutor(
        min(len(usable_cores()), MOST_THREADS), initializer=lambda: _stop.set(stop)
    )
    with bars() as display:
        bar = display.add_task(f"{label:<28}", total=len(tasks))
        try:
            started = {name: pool.submit(task) for name, task in tasks.items()}
            for finished in as_completed(started.values()):
                finished.result()
                display.advance(bar)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return {name: task.result() for name, task in started.items()}
