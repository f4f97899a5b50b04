"""Tune the rivals without a survey, on cold starts at the tuning sites."""

import argparse
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ccjax.base.caches import use_compilation_cache
from ccjax.base.files import write_text
from ccjax.base.parallel import in_parallel
from ccjax.base.progress import show_progress
from ccjax.base.trees import take
from ccjax.evaluation.cold_start import cold_start
from ccjax.evaluation.episodes import Counts, Episodes, Setting
from ccjax.evaluation.online_rivals import CURVES, RIVALS
from ccjax.evaluation.search import BATCH
from ccjax.evaluation.tuning import tune
from ccjax.pretraining.links import tuning_link
from ccjax.pretraining.sites import TUNING
from ccjax.runs.stages import Stages
from ccjax.settings import Scoring
from ccjax.trackers.contract import Tracker

LINKS = {
    "large": ([(0, "large"), (2, "large")], 16_000),
    "small": ([(site, kind) for site in range(3) for kind in ("sector", "faint_sector")], 2000),
}
"""The sites and kinds of link for each size of codebook, and the slots of each that are served."""


class ColdStarts(Episodes):
    """Episodes that are served in order, from an empty site state."""

    def count(self, tracker: Tracker, settings: Sequence[Setting]) -> Counts:
        """Settings are repeated to fill a batch, so that one compiled loop serves every call."""
        batch = [settings[index % len(settings)] for index in range(BATCH)]
        return take(cold_start(tracker, self, batch).counts(), slice(len(settings)))


def tuning_starts(size: str) -> list[ColdStarts]:
    links, slots = LINKS[size]
    made = [tuning_link(TUNING[site], kind, site) for site, kind in links]
    scoring = Scoring(target_accuracy=0.95)
    return [
        ColdStarts(sweeps, truth, rows=np.cumsum(truth.covered) <= slots, scoring=scoring)
        for sweeps, truth in made
    ]


def _curve(name: str, starts: list[ColdStarts]) -> list[dict]:
    tracker = RIVALS[name].on(starts[0].sweeps.grid)
    curve, _ = tune([(tracker, each) for each in starts])
    return [point._asdict() for point in curve]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ccjax.pretraining.rivals", description=__doc__)
    parser.add_argument("out", type=Path, help="the folder for the settings and finished searches")
    out = parser.parse_args().out
    show_progress()
    use_compilation_cache()
    curves: dict[str, dict[str, list[dict]]] = {name: {} for name in RIVALS}
    for size in LINKS:
        starts = tuning_starts(size)
        stages = Stages(out).given(starts, list(RIVALS.values()))
        tasks = {n: partial(stages.once, n, partial(_curve, n, starts)) for n in RIVALS}
        for name, curve in in_parallel(tasks, f"Rivals tuned for {size} codebooks").items():
            curves[name][size] = curve
    write_text(out / CURVES.name, json.dumps(curves) + "\n")
    print(f"Wrote {out / CURVES.name}")


if __name__ == "__main__":
    main()
