"""Run every job behind docs/results.md, then write that page. Finished runs are not repeated."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from plan import plan


def run(folder: Path, command: list[str], needs: Future[None] | None) -> None:
    """One job, with its output in a log beside its folder."""
    if needs is not None:
        needs.result()
    if not (folder / "metrics.json").exists():
        module, *overrides = command
        words = [
            sys.executable,
            "-m",
            f"ccjax.{module}",
            *overrides,
            "report=false",
            f"hydra.run.dir={folder}",
        ]
        began = time.monotonic()
        with folder.with_suffix(".log").open("w") as log:
            done = subprocess.run(words, stdout=log, stderr=log)
        print(
            f"{folder.name}: {'failed' if done.returncode else 'done'} in {time.monotonic() - began:.0f} s",
            flush=True,
        )
        done.check_returncode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deepsense", type=Path, help="holds scenarioN folders, or scenarioN.npz")
    parser.add_argument("--out", type=Path, default=Path("outputs/results"))
    parser.add_argument("--jobs", type=int, default=2)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    started: dict[str, Future[None]] = {}
    with ThreadPoolExecutor(given.jobs) as pool:
        for name, command in plan(given.out, given.deepsense).items():
            needs = started[Path(command[1]).name] if command[0] == "evaluate" else None
            started[name] = pool.submit(run, given.out / name, command, needs)
    if failed := [name for name, job in started.items() if job.exception()]:
        sys.exit(f"These failed; see their logs in {given.out}: {', '.join(failed)}")
    from results_page import write_page

    write_page(given.out, Path(__file__).parent.parent / "docs")


if __name__ == "__main__":
    main()
