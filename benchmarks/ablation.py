"""What each part of `adaptive` is worth, on a cold start in Munich.

The network is trained on for a while without the part, so that it does not count on it. The audits
are no part of the network. Weights are kept in the folder, and are not made twice.
"""

import argparse
from functools import cache
from pathlib import Path

import pandas as pd
from inputs import JOB, whole_site

from ccjax.evaluation.cold_start import cold_start_metrics
from ccjax.evaluation.episodes import Episodes
from ccjax.pretraining.fit import pretrain
from ccjax.pretraining.lives import training_links
from ccjax.report.tables import with_interval
from ccjax.report.text import percent, print_table, probes
from ccjax.runs.source import load_survey
from ccjax.studies.cold_start import CURVE, DRAWN
from ccjax.trackers.adaptive.fit import WEIGHTS, load_weights, pretrained, save_weights
from ccjax.trackers.adaptive.tracker import PARTS

ROLLOUTS = 100
links = cache(training_links)


def weights_without(part: str, folder: Path) -> Path:
    if part in ("", "audits"):
        return WEIGHTS
    path = folder / f"without-{part}.safetensors"
    if not path.exists():
        save_weights(path, pretrain(links(), ROLLOUTS, 1, load_weights(), part)[0])
    return path


def row(episodes: Episodes, part: str, folder: Path) -> dict[str, str]:
    tracker = pretrained(episodes.sweeps.grid, weights_without(part, folder)).replace(without=part)
    chosen = {target: tracker.setting_for(target) for target in DRAWN}
    found = cold_start_metrics(tracker, episodes, chosen, [*map(tracker.setting_for, CURVE)])
    shown = {"Without": part or "nothing"}
    for target in DRAWN:
        figures = {f"probes_at_{target}": found["probes_at"][str(target)]} | found
        shown[f"Probes at {target:.0%}"] = with_interval(figures, f"probes_at_{target}", probes)
        shown[f"Set to {target:.0%}"] = percent(found["set_to"][str(target)]["accuracy"])
    return shown


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("outputs/ablation"))
    out = parser.parse_args().out
    out.mkdir(parents=True, exist_ok=True)
    munich = whole_site(load_survey(JOB))
    print_table(
        pd.DataFrame(row(munich, part, out) for part in ("", *PARTS)), "Munich, with no survey"
    )
