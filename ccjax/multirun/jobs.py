"""What the jobs of a Hydra multirun found, and which of them failed.

Its files are read as plain YAML, since OmegaConf would resolve any `${…}` in them.
"""

import itertools
import json
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from ccjax.base.errors import InputError
from ccjax.runs.folder import METRICS, WORK, error_files, is_finished

MOST_JOBS = 100_000  # a hundred times the usual limit of a Slurm array


class Multirun(NamedTuple):
    """`figures` has a row for each finished job and tracker, with nested names joined by dots."""

    figures: pd.DataFrame
    keys: list[str]  # the columns that vary between jobs, less the seed
    failures: list[str]


def _hydra_config(path: Path) -> Any:
    try:
        return yaml.safe_load(path.read_bytes())["hydra"]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged, or not written by Hydra") from error


def _choices(words: list[str]) -> dict[str, list[str]]:
    """The values that some overrides give each key. A later override replaces an earlier one."""
    choices = {}
    for override in OverridesParser.create().parse_overrides(words):
        values = (
            [override.get_value_element_as_str()]
            if not override.is_sweep_override()
            else (itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1))
        )
        choices[override.get_key_element().lstrip("+")] = list(values)
    return choices


def _planned(folder: Path) -> list[dict[str, str]]:
    """The values that vary, for each job in the order in which Hydra numbers them."""
    if not (path := folder / "multirun.yaml").is_file():
        raise InputError(f"sweep={folder}: not the folder of a multirun; it has no multirun.yaml")
    hydra = _hydra_config(path)
    words = [f"{key}={values}" for key, values in (hydra["sweeper"].get("params") or {}).items()]
    try:
        choices = _choices([*words, *hydra["overrides"]["task"]])
    except HydraException as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from error
    if prod(map(len, choices.values())) > MOST_JOBS:
        raise InputError(f"{path}: it plans more than the limit of {MOST_JOBS} jobs")
    varied = [key for key, values in choices.items() if len(set(values)) > 1]
    jobs = (dict(zip(choices, job, strict=True)) for job in itertools.product(*choices.values()))
    return [{key: job[key] for key in varied} for job in jobs]


def _started(folder: Path) -> dict[int, tuple[Path, dict[str, list[str]]]]:
    """The folder and the overrides of each job that has begun, by its number."""
    paths = [path for path in folder.glob("**/.hydra/hydra.yaml") if WORK not in path.parts]
    started = {}
    for path in sorted(paths, key=lambda path: path.stat().st_mtime):
        hydra = _hydra_config(path)
        started[hydra["job"].get("num")] = path.parents[1], _choices(hydra["overrides"]["task"])
    return started


def _fault(job: Path, ran_with: dict[str, list[str]], values: dict[str, str]) -> str | None:
    """Why a job's folder does not hold what the job was to find, if it does not."""
    for path in filter(Path.exists, error_files(job)):
        return "failed: " + path.read_text("utf-8").strip().splitlines()[-1]
    if any(ran_with.get(key) != [value] for key, value in values.items()):
        return "never started; its folder holds a run with other settings"
    return (
        None
        if is_finished(job) and not (job / WORK).exists()
        else "was stopped, or is still running"
    )


def read_multirun(folder: Path) -> Multirun:
    """Read every job that the multirun was to run."""
    planned, started = _planned(folder), _started(folder)
    rows, failures = [], []
    for number, values in enumerate(planned):
        if fault := _fault(*started[number], values) if number in started else "never started":
            shown = " ".join(f"{key}={value}" for key, value in values.items())
            failures.append(f"Job {number} ({shown}) {fault}")
        else:
            metrics = json.loads((started[number][0] / METRICS).read_bytes())
            rows += [figures | {"name": name} | values for name, figures in metrics.items()]
    keys = [key for key in planned[0] if key != "seed"]
    return Multirun(figures=pd.json_normalize(rows), keys=keys, failures=failures)
