"""The settings in a run's `run.json`. Reading them needs no JAX, so mistakes show at once."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.runs.folder import require_finished
from ccjax.runs.migrations import settings_from_1, target_from_1
from ccjax.runs.tags import TARGETS
from ccjax.settings import Job
from ccjax.trackers.registry import STORED

VERSION = 2
_TAGS = {path: tag for tag, path in TARGETS.items()}


def retargeted(config: Any, change: Callable[[str], str]) -> Any:
    """A config with `change` applied to every `_target_`, at any depth."""
    if isinstance(config, list):
        return [retargeted(item, change) for item in config]
    if not isinstance(config, dict):
        return config
    return {
        key: change(str(item)) if key == "_target_" else retargeted(item, change)
        for key, item in config.items()
    }


def stored_form(job: Job) -> dict[str, Any]:
    """The settings with tags for ccjax's own code, and with paths that hold in any directory."""
    config = job.model_dump(mode="json")
    for group, key in (("data", "path"), ("data", "beam_book"), ("scene", "name")):
        exists = Path.exists if group == "data" else Path.is_file
        if (value := config[group][key]) and exists(Path(value)):
            config[group][key] = str(Path(value).resolve())
    return retargeted(config, lambda path: _TAGS.get(path, path.removeprefix(STORED)))


def _read(folder: str | Path, key: str) -> Any:
    """Part of `run.json`. Any `_target_` that is no tag is marked, so that it cannot just run."""
    require_finished(Path(folder))
    path = Path(folder) / "run.json"
    try:
        about = json.loads(path.read_bytes())
        if about["version"] <= VERSION:
            config = about[key]
            if about["version"] == 1:
                config = settings_from_1(retargeted(config, target_from_1))
            return retargeted(config, lambda tag: TARGETS.get(tag, STORED + tag))
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"run={folder}: not the folder of a training run ({path.name} cannot be read)"
        ) from error
    raise InputError(f"{path}: run format {about['version']} needs a newer ccjax")


def load_job(folder: str | Path) -> Job:
    """The settings that a run was made with."""
    return checked(Job, _read(folder, "config"))


def load_lineage(folder: str | Path) -> list[Job]:
    """The jobs whose sweeps a run's models have learnt from, oldest first."""
    return [checked(Job, config) for config in _read(folder, "lineage")]


def load_histories(folder: str | Path) -> dict[str, dict[str, list[float]]]:
    """Each tracker's training curves."""
    return _read(folder, "training")
