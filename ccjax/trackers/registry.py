"""From a tracker's name and configuration to the functions that fit it."""

import sys
import typing
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel

from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.base.plugins import stored_function
from ccjax.settings import Settings

STORED = "stored:"
"""Marks a `_target_` that was read from a stored file and is not ccjax's own."""


class Recipe(NamedTuple):
    """How to make one tracker."""

    fit: Callable[..., Any]
    fine_tune: Callable[..., Any] | None  # if the module of `fit` has one
    options: Settings
    config: dict[str, Any]  # what the options were built from


@cache
def built_in() -> dict[str, dict[str, Any]]:
    """The contents of `conf/trackers/`."""
    paths = sorted(files("ccjax.conf").joinpath("trackers").iterdir(), key=str)
    configs = [yaml.safe_load(path.read_bytes()) for path in paths if path.name.endswith(".yaml")]
    return {name: config for each in configs for name, config in each.items()}


def targets(config: Any) -> Iterator[Any]:
    """Every `_target_` in a config, at any depth."""
    if isinstance(config, dict):
        yield from [config["_target_"]] if "_target_" in config else ()
        yield from targets(list(config.values()))
    elif isinstance(config, list | tuple):
        for item in config:
            yield from targets(item)


def located(target: Any) -> Any:
    """What a `_target_` names."""
    if str(target).startswith(STORED):
        return stored_function(target.removeprefix(STORED))
    return resolve_name(target)


def _built(config: Any) -> Any:
    """A config with each `_target_` called. Hydra's `instantiate` would also resolve `${…}`."""
    if isinstance(config, list):
        return [_built(item) for item in config]
    if not isinstance(config, dict):
        return config
    if "_target_" not in config:
        return {key: _built(value) for key, value in config.items()}
    target = located(config["_target_"])
    given = {key: _built(value) for key, value in config.items() if not key.endswith("_")}
    if isinstance(target, type) and issubclass(target, BaseModel) and not config.get("_partial_"):
        return checked(target, given)
    call = partial(target, *_built(config.get("_args_", [])), **given)
    return call if config.get("_partial_") else call()


def _recipe(name: str, config: dict[str, Any]) -> Recipe:
    try:
        fit = located(config["_target_"])
        options = _built({key: value for key, value in config.items() if key != "_target_"})
        kind = typing.get_type_hints(fit).get("options", Settings)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"trackers.{name}: {str(error).splitlines()[0]}") from error
    return Recipe(
        fit=fit,
        fine_tune=getattr(sys.modules[fit.__module__], "fine_tune", None),
        options=checked(kind, options, f"trackers.{name}."),
        config=config,
    )


def recipes(names: Sequence[str], configs: dict[str, dict[str, Any]]) -> dict[str, Recipe]:
    """The recipe of a tracker and then of each rival, from `configs` over the built-in ones."""
    known = built_in() | {name: built_in().get(name, {}) | own for name, own in configs.items()}
    for name in names:
        if "_target_" not in known.get(name, {}):
            key = "tracker" if name == names[0] else "rivals"
            raise InputError(f"{key}={name}: should be one of {', '.join(sorted(known))}")
    return {name: _recipe(name, known[name]) for name in names}
