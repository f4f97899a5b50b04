"""What `evaluate`, `update` and `export` share: their settings start from those of a run."""

import sys
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import Field

from ccjax.base.checks import checked
from ccjax.base.errors import InputError
from ccjax.base.plugins import import_named
from ccjax.cli.command import defaults
from ccjax.cli.unused import overridden_keys
from ccjax.cli.with_folder import output_folder
from ccjax.runs.run_settings import load_job, load_lineage
from ccjax.settings import Job
from ccjax.trackers.registry import located, targets

if TYPE_CHECKING:
    from ccjax.evaluation.model import Model


class FromRun(Job):
    """`imports` lists the modules from outside ccjax that the run may use."""

    run: str = Field(description="the folder of a training run")
    imports: tuple[str, ...] = ()


def _changes(given: Any, default: Any, key: str = "") -> list[str]:
    """The keys whose values are not the defaults, whichever preset or override set them."""
    if not (isinstance(given, dict) and isinstance(default, dict)):
        return [] if given == default else [key.removeprefix(".")]
    return [
        found
        for name in given
        for found in _changes(given[name], default.get(name), f"{key}.{name}")
    ]


def _same_file(one: str | None, other: str | None) -> bool:
    return bool(one and other and Path(one).expanduser().resolve() == Path(other).resolve())


def amended(saved: Job, given: FromRun, keys: list[str]) -> Job:
    """A run's settings, with those that the user named or that a preset changed.

    They are merged as plain dicts, since OmegaConf would resolve a stored `${…}`.
    """
    new, merged = given.model_dump(mode="json"), saved.model_dump(mode="json")
    if new["data"]["path"] is not None and not _same_file(given.data.path, saved.data.path):
        merged["data"]["unit"] = None  # it described the run's own file
    unset = defaults(Job) | {"trackers": new["trackers"]}
    for key in (*_changes(new, unset), *keys):
        *groups, name = key.split(".")
        if key.split(".")[0] in Job.model_fields:
            source: Any = reduce(lambda node, group: node.get(group) or {}, groups, new)
            target: Any = reduce(lambda node, group: node.setdefault(group, {}), groups, merged)
            target[name] = source.get(name)
    merged["trackers"] = new["trackers"] | merged["trackers"]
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


def saved_models(run: str, names: tuple[str, ...]) -> dict[str, "Model"]:
    """Some of a run's models. For version 1, what they have seen is worked out from the run."""
    from ccjax.run_folder import load_models
    from ccjax.runs.provenance import seen_by, union

    models = load_models(run, names)
    if all(model.trained_on is not None for model in models.values()):
        return models
    try:
        *sources, last = seen_by([*load_lineage(run), load_job(run)])
    except InputError as error:
        print(
            f"Note: what {run} was trained on is gone, so it cannot be kept out: {error}",
            file=sys.stderr,
        )
        return models
    trained_on = union(trained for trained, _ in sources)
    return {
        name: model._replace(trained_on=trained_on, tuned_on=last[1])
        for name, model in models.items()
    }
