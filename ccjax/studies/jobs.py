"""What the jobs of a Hydra multirun found, and which of them failed."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from ccjax.errors import InputError


class Sweep(NamedTuple):
    """`figures` has a row for each finished job and tracker, with nested names joined by dots."""

    figures: pd.DataFrame
    keys: list[str]  # the columns that were swept, less the seed
    failures: list[str]


def _planned(folder: Path) -> list[list[str]]:
    """The overrides of each job, by its number."""
    if not (folder / "multirun.yaml").is_file():
        raise InputError(f"sweep={folder}: not the folder of a multirun; it has no multirun.yaml")
    hydra: Any = OmegaConf.load(folder / "multirun.yaml").hydra
    words = [f"{key}={values}" for key, values in (hydra.sweeper.get("params") or {}).items()]
    overrides = OverridesParser.create().parse_overrides([*words, *hydra.overrides.task])
    return BasicSweeper.split_arguments(overrides, None)[0]


def read_sweep(folder: Path) -> Sweep:
    """Read every job that the sweep was to run."""
    planned = _planned(folder)
    chosen = pd.DataFrame([dict(w.lstrip("+").partition("=")[::2] for w in job) for job in planned])
    swept = [key for key in chosen if chosen[key].nunique() > 1]
    started = {
        OmegaConf.load(path).hydra.job.num: path.parent.parent
        for path in sorted(folder.glob("**/.hydra/hydra.yaml"), key=lambda p: p.stat().st_mtime)
    }
    rows, failures = [], []
    for number in range(len(planned)):
        job, values = started.get(number), {key: chosen[key][number] for key in swept}
        if job and (job / "error.txt").exists():
            fate = "failed: " + (job / "error.txt").read_text("utf-8").strip().splitlines()[-1]
        elif job and (job / "metrics.json").exists():
            metrics = json.loads((job / "metrics.json").read_bytes())
            rows += [figures | {"name": name} | values for name, figures in metrics.items()]
            continue
        else:
            fate = "was stopped, or is still running" if job else "never started"
        failures.append(f"Job {number} ({' '.join(f'{k}={v}' for k, v in values.items())}) {fate}")
    return Sweep(pd.json_normalize(rows), [key for key in swept if key != "seed"], failures)
