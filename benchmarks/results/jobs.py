"""Run a plan of ccjax commands, one on each core. Finished runs are not repeated."""

import os
import queue
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from ccjax.base.parallel import usable_cores
from ccjax.runs.folder import is_finished

Plan = dict[str, list[str]]
"""Each run's module and overrides. A run with `run=` second needs that one to finish first."""


def _run(folder: Path, command: list[str], needs: Future[None] | None, cores: queue.Queue) -> None:
    if needs is not None:
        needs.result()
    if is_finished(folder):
        return
    module, *overrides = command
    words = [sys.executable, "-m", f"ccjax.{module}", *overrides, f"hydra.run.dir={folder}"]
    core, began = cores.get(), time.monotonic()
    with folder.with_suffix(".log").open("w") as log:
        process = subprocess.Popen(words, stdout=log, stderr=log)
        if hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(process.pid, {core})
        failed = process.wait()
    cores.put(core)
    outcome = "failed" if failed else "done"
    print(f"{folder.name}: {outcome} in {time.monotonic() - began:.0f} s", flush=True)
    if failed:
        raise subprocess.CalledProcessError(failed, words)


def run_all(out: Path, plan: Plan) -> None:
    """Make a folder and a log in `out` for each run, and exit if any failed."""
    out.mkdir(parents=True, exist_ok=True)
    cores: queue.Queue = queue.Queue()
    for core in usable_cores()[:8]:  # a job takes up to 2 GB
        cores.put(core)
    started: dict[str, Future[None]] = {}
    with ThreadPoolExecutor(cores.qsize()) as pool:
        for name, command in plan.items():
            needs = started.get(Path(command[1]).name) if command[1].startswith("run=") else None
            started[name] = pool.submit(_run, out / name, command, needs, cores)
    if failed := [name for name, job in started.items() if job.exception()]:
        sys.exit(f"These failed; see their logs in {out}: {', '.join(failed)}")
