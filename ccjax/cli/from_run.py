"""What `evaluate`, `update` and `export` share: their settings start from those of a run."""

from functools import reduce
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from pydantic import Field

from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.base.plugins import import_named
from ccjax.cli.with_folder import output_folder
from ccjax.runs.run_settings import load_job
from ccjax.settings import Job
from ccjax.trackers.registry import located, targets


class FromRun(Job):
    """`imports` lists the modules from outside ccjax that the run may use."""

    run: str = Field(description="the folder of a training run")
    imports: tuple[str, ...] = ()


def overridden_keys() -> list[str]:
    """The keys that were set on the command line."""
    return [item.lstrip("+~").split("=")[0] for item in HydraConfig.get().overrides.task]


def amended(saved: Job, given: FromRun, keys: list[str]) -> Job:
    """A run's settings, with those that the user named or that an experiment changed.

    They are merged as plain dicts, since OmegaConf would resolve a stored `${…}`.
    """
    new, merged = given.model_dump(mode="json"), saved.model_dump(mode="json")
    changed = given.model_dump(exclude_defaults=True, exclude={"trackers"})
    for key in (*changed, *keys) if "exp" in keys else keys:
        *groups, name = key.split(".")
        if key.split(".")[0] in Job.model_fields:
            source: Any = reduce(lambda node, group: node.get(group) or {}, groups, new)
            target: Any = reduce(lambda node, group: node.setdefault(group, {}), groups, merged)
            target[name] = source.get(name)
    return checked(Job, merged)


def job_from_run(given: FromRun) -> Job:
    """The run's settings as amended, once the code that the user named has been imported."""
    job = amended(load_job(given.run), given, overridden_keys())
    import_named(given.imports)
    for target in targets(given.trackers):
        if not str(target).startswith("ccjax."):
            try:
                located(target)
            except (ImportError, AttributeError, ValueError) as error:
                raise InputError(f"trackers: {str(error).splitlines()[0]}") from error
    return job


def job_for_new_run(given: FromRun) -> Job:
    """The settings for a command that reads one run's folder and writes another."""
    if Path(given.run).resolve() == output_folder().resolve():
        raise InputError("hydra.run.dir: it should differ from run, whose results would be lost")
    return job_from_run(given)
