"""Score a run's saved models on other data or conditions, without training."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from pydantic import Field

from ccjax.checks import checked
from ccjax.cli import command, output_folder, overridden_keys
from ccjax.errors import InputError
from ccjax.run_settings import load_job, load_lineage
from ccjax.settings import Job


class FromRun(Job):
    """Settings that start from those of a run."""

    run: str = Field(description="the folder of a training run")


class Evaluation(FromRun):
    """`retune` tunes the knobs again on the new validation routes. `all_routes` keeps the saved
    knobs and tests on every route, for data that training never saw."""

    retune: bool = True
    all_routes: bool = False


def amended(saved: Job, given: FromRun, keys: list[str]) -> Job:
    """A run's settings, with those that the user named or that an experiment changed."""
    new: Any = OmegaConf.create(given.model_dump(mode="json"))
    merged: Any = OmegaConf.create(saved.model_dump(mode="json"))
    changed = given.model_dump(exclude_defaults=True, exclude={"trackers"})
    for key in (*changed, *keys) if "exp" in keys else keys:
        if key.split(".")[0] in Job.model_fields:
            OmegaConf.update(merged, key, OmegaConf.select(new, key), merge=False)
    return checked(Job, OmegaConf.to_object(merged))


def job_from_run(given: FromRun) -> Job:
    """The settings for a command that reads one run's folder and writes another."""
    if Path(given.run).resolve() == output_folder().resolve():
        raise InputError("hydra.run.dir: it should differ from run, whose results would be lost")
    return amended(load_job(given.run), given, overridden_keys())


def evaluate(given: Evaluation) -> None:
    import numpy as np

    from ccjax import experiment
    from ccjax.report.tables import print_summary
    from ccjax.run_folder import load_models, save_run
    from ccjax.survey.load import load_survey
    from ccjax.survey.splits import Splits

    job = job_from_run(given)
    models = load_models(given.run, (job.tracker, *job.rivals))
    survey = load_survey(job)
    every = np.arange(survey.slots)
    splits = Splits(every[:0], every, every, survey.route) if given.all_routes else None
    retune = given.retune and not given.all_routes
    outcome = experiment.evaluate(
        job, {k: m.tracker if retune else m for k, m in models.items()}, survey, splits
    )
    save_run(output_folder(), outcome, load_lineage(given.run))
    print_summary(outcome, output_folder())


if __name__ == "__main__":
    command(Evaluation, "train")(evaluate)()
