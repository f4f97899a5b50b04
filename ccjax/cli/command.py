"""What all commands share: Hydra, checked settings, and errors as one line."""

import re
import sys
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel

from ccjax.base.caches import use_compilation_cache
from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.trackers import options

EXPECTED = InputError, OSError
"""Errors of the user's input or machine. Any other is ccjax's, and keeps its traceback."""
CALLBACKS = ["ccjax.cli.gather.GatherAtEnd"]  # that Hydra may make from a config
INTERRUPTED = 130  # the exit status that shells give Ctrl-C


def defaults(kind: type[BaseModel]) -> dict[str, Any]:
    """The default settings as a Hydra config, with None for those that must be given."""
    fields = kind.model_fields
    given: Any = {name: None for name, field in fields.items() if field.is_required()}
    if "trackers" in fields:
        given["trackers"] = options.listed()
    return kind.model_construct(**given).model_dump(mode="json", warnings=False)


def settings_of[T: BaseModel](kind: type[T], config: DictConfig) -> T:
    """The checked settings of a Hydra config. This also makes the process ready for work."""
    from ccjax.base.progress import show_progress

    given = OmegaConf.to_container(config, resolve=True)
    assert isinstance(given, dict)
    for name, field in kind.model_fields.items():
        if field.is_required() and given[name] is None:
            raise InputError(f"{name} is missing: give {name}=<{field.description}>")
    settings = checked(kind, given)
    show_progress()
    use_compilation_cache()
    return settings


def one_line(error: BaseException) -> str:
    return ". ".join([str(error), *getattr(error, "__notes__", ())])


def _with_mode(words: list[str]) -> list[str]:
    """Hydra takes its mode from the command line alone, so an experiment's own is put there."""
    for at, word in enumerate(words):
        preset = files("ccjax.conf") / "exp" / f"{word.partition('exp=')[2]}.yaml"
        if word.startswith(("+exp=", "++exp=")) and preset.is_file():
            mode = yaml.safe_load(preset.read_bytes()).get("hydra", {}).get("mode")
            if mode and not any(other.startswith("hydra.mode=") for other in words):
                return [*words[:at], f"hydra.mode={mode}", *words[at:]]
    return words


def launch(kind: type[BaseModel], task: Callable[[DictConfig], None], config: str) -> None:
    """Have Hydra compose `config` over the defaults of `kind`, and run `task` for each job."""

    def main(values: DictConfig) -> None:
        try:
            task(values)
        except EXPECTED as error:
            sys.exit(f"Error: {one_line(error)}")
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)

    # Hydra refuses a + before a key that it has. Users need not know which options are listed.
    sys.argv[1:] = [re.sub(r"^\+(?=trackers\.)", "++", word) for word in _with_mode(sys.argv[1:])]
    ConfigStore.instance().store("settings", defaults(kind), replace=True)
    hydra.main("pkg://ccjax.conf", config, execution_whitelist=CALLBACKS)(main)()


def run_command[T: BaseModel](
    kind: type[T], function: Callable[[T], None], config: str = "command"
) -> None:
    """Run a function that takes settings of the given kind as this process's command."""
    launch(kind, lambda values: function(settings_of(kind, values)), config)
