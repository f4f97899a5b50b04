"""The settings in a run's `run.json`. Reading them needs no JAX, so mistakes show at once."""

import json
from pathlib import Path
from typing import Any

from ccjax.checks import checked
from ccjax.errors import InputError
from ccjax.settings import Job

VERSION = 1


def with_full_paths(job: Job) -> dict[str, Any]:
    """The settings, fit to be used again from another working directory."""
    config = job.model_dump(mode="json")
    for group, key in (("data", "path"), ("data", "beam_book"), ("scene", "name")):
        exists = Path.exists if group == "data" else Path.is_file
        if (value := config[group][key]) and exists(Path(value)):
            config[group][key] = str(Path(value).resolve())
    return config


def _read(folder: str | Path, key: str) -> Any:
    path = Path(folder) / "run.json"
    try:
        about = json.loads(path.read_bytes())
        if about["version"] <= VERSION:
            return about[key]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"run={folder}: not the folder of a finished run ({path.name} cannot be read)"
        ) from error
    raise InputError(f"{path}: run format {about['version']} needs a newer ccjax")


def load_job(folder: str | Path) -> Job:
    """The settings that a run was made with."""
    return checked(Job, _read(folder, "config"))


def load_lineage(folder: str | Path) -> list[Job]:
    """The jobs whose sweeps a run's models have learnt from, oldest first."""
    return [checked(Job, config) for config in _read(folder, "lineage")]
