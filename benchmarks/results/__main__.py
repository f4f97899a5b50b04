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
    given = parser.parse_args()
    run_all(given.out, plan(given.out, given.deepsense))
    write_page(given.out, Path(__file__).parents[2] / "docs")


if __name__ == "__main__":
    main()
