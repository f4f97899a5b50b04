"""Fitting and evaluating as plain functions. The commands and notebooks both call these.

Given a `folder`, each keeps its checkpoints and its finished training, tuning and scores there.
Called again with the same data and settings, it goes on from them.
"""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from ccjax.base.errors import InputError, NotApplicable
from ccjax.base.parallel import in_parallel
from ccjax.base.progress import console
from ccjax.evaluation.episodes import HeldOut, held_out
from ccjax.evaluation.metrics import slot_table
from ccjax.evaluation.score import Result, score
from ccjax.evaluation.tuning import Model, tuned
from ccjax.runs.fitting import fit_once
from ccjax.runs.outcome import Outcome
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.survey.replay import with_replay
from ccjax.survey.splits import Splits, split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import training_sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import recipes
from ccjax.training import History


def _check_suits(name: str, tracker: Tracker, survey: Survey) -> None:
    if tracker.grid.shape != survey.book.grid.shape:
        raise InputError(
            f"{name} was trained for beams {tracker.grid.shape} (rows and columns at tx, then rx), "
            f"but the data have {survey.book.grid.shape}"
        )
    if (tracker.uses_position and survey.position_m is None) or (
        tracker.uses_wide_beams and not survey.simulation
    ):
        raise InputError(
            f"{name} needs positions or paths that these data lack; leave it out of rivals"
        )


def _result(stages: Stages, made: Model | Tracker, episodes: HeldOut) -> Result:
    """Tune a tracker unless it comes as a model, and score it."""
    stages = stages.given(made)
    if not isinstance(made, Model):
        made = stages.once("tuned", partial(tuned, made, episodes.validation))
    figures = stages.once("scored", partial(score, made, episodes))
    slots = slot_table(episodes.test, figures["row"], figures["records"])
    return Result(model=made, slots=slots, **figures)


def _outcome(
    job: Job,
    survey: Survey,
    splits: Splits,
    stages: Stages,
    to_make: dict[str, Callable[[], tuple[Model | Tracker, History]]],
) -> Outcome:
    """Make and score each tracker, side by side."""

    @cache
    def swept(wide: bool) -> tuple[HeldOut, Stages]:
        episodes = held_out(survey, splits, job.condition, job.scoring, wide)
        return episodes, stages.given(episodes.validation, episodes.test.rows)

    test, histories = swept(False)[0].test, {}

    def one(name: str) -> Result | None:
        try:
            made, histories[name] = to_make[name]()
        except NotApplicable as reason:
            if name == job.tracker:
                raise
            console.print(f"Leaving out {name}: {reason}.")
            return None
        episodes, kept = swept((made.tracker if isinstance(made, Model) else made).uses_wide_beams)
        result = _result(kept, made, episodes)
        result.metrics["split"] = "test" if len(splits.test) else "validation"
        return result

    done = in_parallel({name: partial(one, name) for name in to_make}, "Trackers scored")
    results = {name: result for name, result in done.items() if result}
    histories = {name: histories[name] for name in results}
    return Outcome(
        job=job, survey=survey, splits=splits, test=test, results=results, histories=histories
    )


def train(job: Job, survey: Survey | None = None, folder: Path | None = None) -> Outcome:
    """Fit, tune and score the job's tracker and its rivals."""
    return update(job, {}, [], survey, folder)


def update(
    job: Job,
    trackers: dict[str, Tracker],
    earlier: list[Job],
    survey: Survey | None = None,
    folder: Path | None = None,
) -> Outcome:
    """Fine-tune `trackers` on the job's data, replaying that of `earlier` jobs, oldest first."""
    by_name, stages = recipes(job.tracker_names, job.trackers), Stages(folder)
    survey, sweeps = survey or load_survey(job), None
    for source in (*earlier, job):
        data = survey if source is job else load_survey(source)
        for name, tracker in trackers.items():
            if source is job or name == job.tracker:
                _check_suits(name, tracker, data)
        splits = split(data, source.data)
        new = training_sweeps(data, splits, source.condition, source.seed)
        sweeps = with_replay(new, sweeps) if sweeps else new
    assert sweeps is not None
    to_make = {
        name: partial(fit_once, stages, recipe, sweeps, job.seed, trackers.get(name))
        for name, recipe in by_name.items()
    }
    return _outcome(job, survey, splits, stages, dict(to_make))


def evaluate(
    job: Job,
    models: dict[str, Model | Tracker],
    survey: Survey | None = None,
    splits: Splits | None = None,
    folder: Path | None = None,
) -> Outcome:
    """Score trackers on the job's data. A bare tracker is tuned first; a model keeps its knobs."""
    survey = survey or load_survey(job)
    for name, made in models.items():
        _check_suits(name, made.tracker if isinstance(made, Model) else made, survey)
    ready: dict[str, Any] = {name: lambda made=made: (made, {}) for name, made in models.items()}
    return _outcome(job, survey, splits or split(survey, job.data), Stages(folder), ready)
