"""Fitting and evaluating as plain functions. The commands and notebooks both call these."""

from contextlib import nullcontext
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ccjax.errors import InputError, NotApplicable
from ccjax.evaluation.course import Course
from ccjax.evaluation.score import Result, score, tuned
from ccjax.model import Model
from ccjax.progress import console, progress
from ccjax.settings import Job
from ccjax.survey.load import load_survey
from ccjax.survey.splits import Splits, split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps, take_sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import fitters
from ccjax.training import History, checkpoints


class Outcome(NamedTuple):
    """All that a run finds. The first result is that of the job's own tracker."""

    job: Job
    survey: Survey
    splits: Splits
    test: Course
    results: dict[str, Result]
    histories: dict[str, History]


def training_sweeps(job: Job, survey: Survey, splits: Splits) -> Sweeps:
    """Noisy sweeps of the training slots."""
    sweeps, _ = take_sweeps(
        survey, splits.train, job.condition, job.seed, route=splits.route, truth=False
    )
    if len(sweeps.steps()) < 20:
        raise InputError(
            f"{job.data.path or 'scene'}: too little data to train: only {len(sweeps.steps())} training slots follow one with a signal"
        )
    return sweeps


def courses(job: Job, survey: Survey, splits: Splits, wide: bool = False) -> tuple[Course, Course]:
    """The validation and test courses. Without test routes, the validation course is both."""
    slots = np.union1d(splits.validation, splits.test)
    sweeps, truth = take_sweeps(
        survey, slots, job.condition, job.seed, route=splits.route, wide=wide
    )
    parts = splits.validation, splits.test if len(splits.test) else splits.validation
    validation, test = (Course(sweeps, truth, np.isin(slots, part), job) for part in parts)
    for name, course in (("validation", validation), ("test", test)):
        if not course.rows[sweeps.steps()].any():
            raise InputError(
                f"{job.data.path or 'scene'}: the {name} routes have no two slots in a row with a signal"
            )
    return validation, test


def fit_all(
    job: Job, sweeps: Sweeps, folder: Path | None = None
) -> tuple[dict[str, Tracker], dict[str, History]]:
    """Fit the job's tracker and its rivals, keeping checkpoints in `folder`."""
    trackers, histories = {}, {}
    stamp = sha256(
        job.model_dump_json().encode() + np.asarray(sweeps.data.top).tobytes()
    ).hexdigest()[:12]
    for name, (fit, options) in fitters(job).items():
        try:
            with (
                checkpoints(folder / f"checkpoint-{name}-{stamp}.npz") if folder else nullcontext()
            ):
                trackers[name], histories[name] = fit(sweeps, job.seed, options)
        except NotApplicable as reason:
            if name == job.tracker:
                raise
            console.print(f"Leaving out {name}: {reason}.")
    return trackers, histories


def evaluate(
    job: Job,
    models: dict[str, Model | Tracker],
    survey: Survey | None = None,
    splits: Splits | None = None,
) -> Outcome:
    """Score trackers on the job's data. A bare tracker is tuned first; a model keeps its knobs."""
    survey = survey or load_survey(job)
    splits = splits or split(survey, job.data)
    trackers = {name: m.tracker if isinstance(m, Model) else m for name, m in models.items()}
    for name, tracker in trackers.items():
        if tracker.grid.shape != survey.book.grid.shape:
            raise InputError(
                f"{name} was trained for beams {tracker.grid.shape} (rows and columns at tx, then rx), but the data have {survey.book.grid.shape}"
            )
        if (tracker.uses_position and survey.position_m is None) or (
            tracker.uses_wide_beams and not survey.simulation
        ):
            raise InputError(
                f"{name} needs positions or paths that these data lack; leave it out of rivals"
            )
    validation, test = courses(
        job, survey, splits, any(t.uses_wide_beams for t in trackers.values())
    )
    results = {}
    for name in progress(list(models), "Tuning and scoring"):
        model = models[name]
        results[name] = score(
            model if isinstance(model, Model) else tuned(model, validation), validation, test
        )
        results[name].metrics["split"] = "test" if len(splits.test) else "validation"
    return Outcome(job, survey, splits, test, results, {})


def train(job: Job, survey: Survey | None = None, folder: Path | None = None) -> Outcome:
    """Fit, tune and score the job's tracker and its rivals."""
    fitters(job)
    survey = survey or load_survey(job)
    splits = split(survey, job.data)
    trackers, histories = fit_all(job, training_sweeps(job, survey, splits), folder)
    return evaluate(job, dict(trackers), survey, splits)._replace(histories=histories)


def distance_to_training(survey: Survey, splits: Splits) -> dict[str, float] | None:
    """How far the scored slots lie from the nearest training slot, in metres."""
    if survey.position_m is None or not len(splits.train):
        return None
    scored = splits.test if len(splits.test) else splits.validation
    distance = KDTree(survey.position_m[splits.train, :2]).query(survey.position_m[scored, :2])[0]
    return dict(
        zip(("median", "p90", "max"), np.quantile(distance, [0.5, 0.9, 1]).tolist(), strict=True)
    )
