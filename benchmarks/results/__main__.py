"""Run every job behind docs/results.md, then write that page."""

import argparse
from pathlib import Path

from jobs import run_all
from page import write_page
from plan import plan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deepsense", type=Path, help="holds scenarioN folders, or scenarioN.npz")
    parser.add_argument("--out", type=Path, default=Path("outputs/results"))
    parser.add_argument("--only", nargs="*", help="the names of the runs to make, in order")
    given = parser.parse_args()
    runs = plan(given.out, given.deepsense)
    run_all(given.out, runs if given.only is None else {name: runs[name] for name in given.only})
    write_page(given.out, Path(__file__).parents[2] / "docs")


if __name__ == "__main__":
    main()
