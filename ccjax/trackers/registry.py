"""From a tracker's name and configuration to the function that fits it."""

import typing
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from hydra.errors import InstantiationException
from hydra.utils import get_method, instantiate
from omegaconf import OmegaConf

from ccjax.checks import checked
from ccjax.errors import InputError
from ccjax.settings import Job, Settings


def built_in() -> dict[str, Any]:
    """The contents of `conf/trackers/`."""
    paths = [
        p for p in files("ccjax.conf").joinpath("trackers").iterdir() if p.name.endswith(".yaml")
    ]
    return OmegaConf.to_object(
        OmegaConf.merge(*(OmegaConf.create(p.read_text("utf-8")) for p in paths))
    )  # type: ignore[return-value]


def fitters(job: Job) -> dict[str, tuple[Callable[..., Any], Settings]]:
    """The `fit` function and checked options of the job's tracker, then of each rival."""
    known = built_in()
    for name, config in job.trackers.items():
        known[name] = known.get(name, {}) | config
    found = {}
    for name in dict.fromkeys((job.tracker, *job.rivals)):
        if "_target_" not in known.get(name, {}):
            key = "tracker" if name == job.tracker else "rivals"
            raise InputError(f"{key}={name}: should be one of {', '.join(sorted(known))}")
        config = dict(known[name])
        try:
            fit = get_method(config.pop("_target_"))
            options = instantiate(config, _convert_="all")
        except (ImportError, ValueError, InstantiationException) as error:
            raise InputError(
                f"trackers.{name}: {str(error.__cause__ or error).splitlines()[0]}"
            ) from error
        kind = typing.get_type_hints(fit).get("options", Settings)
        found[name] = fit, checked(kind, options, f"trackers.{name}.")
    return found
