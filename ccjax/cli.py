"""What the commands share: Hydra, checked settings, and errors as one line."""

import os
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from pydantic import BaseModel

from ccjax.checks import checked
from ccjax.errors import InputError
from ccjax.files import cache_dir, write_text


def defaults(kind: type[BaseModel]) -> dict[str, Any]:
    """The default settings as a Hydra config, with None for those that must be given."""
    fields = kind.model_fields
    required = {name: None for name, field in fields.items() if field.is_required()}
    return kind.model_construct(**required).model_dump(mode="json", warnings=False)


def command(
    kind: type[BaseModel], config: str = "command"
) -> Callable[[Callable[[Any], None]], Any]:
    """Make a Hydra command of a function that takes settings of the given kind."""

    def decorate(function: Callable[[Any], None]) -> Any:
        @wraps(function)
        def main(values: DictConfig) -> None:
            try:
                if config == "train":
                    (output_folder() / "error.txt").unlink(missing_ok=True)
                given = OmegaConf.to_container(values, resolve=True)
                assert isinstance(given, dict)
                for name, field in kind.model_fields.items():
                    if field.is_required() and given[name] is None:
                        raise InputError(f"{name} is missing: give {name}=<{field.description}>")
                settings = checked(kind, given)
                _prepare_process()
                function(settings)
            except Exception as error:
                expected = isinstance(error, InputError | OSError)
                if config == "train" and HydraConfig.get().mode == RunMode.MULTIRUN:
                    # The other jobs of the sweep go on, and gathering them names this one.
                    said = str(error) if expected else traceback.format_exc()
                    write_text(output_folder() / "error.txt", said)
                elif expected:
                    sys.exit(f"Error: {error}")
                else:
                    raise
            except KeyboardInterrupt:
                sys.exit(130)

        def run() -> None:
            ConfigStore.instance().store("settings", defaults(kind))
            hydra.main("pkg://ccjax.conf", config, version_base="1.3")(main)()

        return run

    return decorate


def _prepare_process() -> None:
    from ccjax.progress import show_progress

    show_progress()
    # JAX reads these when it is first imported. With a size limit, it locks the cache's files.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache_dir() / "jax"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(2**31))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def output_folder() -> Path:
    """The folder that Hydra gave this job."""
    return Path(HydraConfig.get().runtime.output_dir)


def overridden_keys() -> list[str]:
    """The keys that were set on the command line."""
    return [item.lstrip("+~").split("=")[0] for item in HydraConfig.get().overrides.task]
