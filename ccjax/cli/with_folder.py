"""What `train`, `evaluate` and `update` share: each of their jobs writes a run folder."""

import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from ccjax.base.files import write_text
from ccjax.cli.command import EXPECTED, launch, one_line, settings_of
from ccjax.runs.folder import Work, error_files, is_finished, writing
from ccjax.settings import Job

if TYPE_CHECKING:
    from ccjax.runs.outcome import Outcome


class WritesRun(Job):
    """`overwrite` lets the run take the place of a finished one."""

    overwrite: bool = False

    @property
    def job(self) -> Job:
        return Job(**{name: getattr(self, name) for name in Job.model_fields})


type Task[T] = Callable[[T, Work], str | None]
"""Writes a run's draft, and returns the name of the file to look at, if there is one."""


def output_folder() -> Path:
    """The folder that Hydra gave this job."""
    return Path(HydraConfig.get().runtime.output_dir)


def conclude(outcome: "Outcome", work: Work, lineage: list[Job] | None = None) -> str | None:
    """Print an outcome's table, and write its files."""
    from ccjax.report.tables import print_summary
    from ccjax.run_folder import write_draft

    print_summary(outcome.metrics, outcome.distance_m)
    write_draft(work.draft, outcome, lineage)
    return "report.html" if outcome.job.report else None


def _save_hydra_files(folder: Path, values: DictConfig) -> None:
    """Hydra would write these before the job could spare a finished run."""
    hydra = HydraConfig.get()
    files: dict[str, Any] = {"config": values, "hydra": {"hydra": hydra}}
    for name, config in (files | {"overrides": hydra.overrides.task}).items():
        write_text(folder / ".hydra" / f"{name}.yaml", OmegaConf.to_yaml(config))


def _has_finished(folder: Path, values: DictConfig) -> bool:
    """Whether the folder holds a finished run of this very config."""
    saved = folder / ".hydra" / "config.yaml"
    if values.overwrite or not (is_finished(folder) and saved.is_file()):
        return False
    then, now = (yaml.safe_load(text) for text in (saved.read_bytes(), OmegaConf.to_yaml(values)))
    return isinstance(then, dict) and then | {"overwrite": False} == now


def _run[T: WritesRun](kind: type[T], task: Task[T], values: DictConfig) -> None:
    given, folder = settings_of(kind, values), output_folder()
    with writing(folder, given.overwrite) as work:
        _save_hydra_files(work.draft, values)
        shown = task(given, work)
    print(f"See {folder / (shown or '')}")


def _run_in_multirun[T: WritesRun](kind: type[T], task: Task[T], values: DictConfig) -> None:
    """A job that fails leaves its reason for `gather`, and lets the others go on."""
    folder = output_folder()
    for stale in error_files(folder):
        stale.unlink(missing_ok=True)
    if _has_finished(folder, values):
        print(f"Skipping {folder}, which is finished.")
        return
    if not is_finished(folder):
        _save_hydra_files(folder, values)
    try:
        _run(kind, task, values)
    except Exception as error:
        reason = one_line(error) if isinstance(error, EXPECTED) else traceback.format_exc()
        inside, beside = error_files(folder)
        write_text(beside if is_finished(folder) else inside, reason)
        print(f"{folder} failed.", file=sys.stderr)


def _job[T: WritesRun](kind: type[T], task: Task[T], values: DictConfig) -> None:
    (_run_in_multirun if HydraConfig.get().mode == RunMode.MULTIRUN else _run)(kind, task, values)


def run_with_folder[T: WritesRun](kind: type[T], task: Task[T]) -> None:
    """Run a task that takes settings of the given kind as this process's command."""
    launch(kind, partial(_job, kind, task), "train")
