"""Fitting and evaluating as plain functions. The commands and notebooks both call these."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ccjax.errors import InputError, NotApplicable
from ccjax.evaluation.course import Course
from ccjax.evaluation.score import Result, score, tuned
from ccjax.model import Model
from ccjax.parallel import side_by_side
from ccjax.progress import console
from ccjax.settings import Job
from ccjax.survey.load import load_survey
from ccjax.survey.replay import with_replay
from ccjax.survey.splits import Splits, split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps, take_sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import fitters
from ccjax.training import History, checkpoints

Maker = Callable[[], tuple[Model | Tracker, History]]
FEWEST_STEPS = 20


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
    if (steps := len(sweeps.steps())) < FEWEST_STEPS:
        raise InputError(
            f"{job.data.path or 'scene'}: too little data to train: "
            f"only {steps} training slots follow one with a signal"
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
                f"{job.data.path or 'scene'}: "
                f"the {name} routes have no two slots in a row with a signal"
            )
    return validation, test


def makers(
    job: Job, sweeps: Sweeps, folder: Path | None = None, start: dict[str, Tracker] | None = None
) -> dict[str, Maker]:
    """What fits the job's tracker and each rival, keeping checkpoints in `folder`.

    A tracker in `start` is fine-tuned instead, if its module has a function `fine_tune`.
    """
    stamp = sha256(job.model_dump_json().encode() + np.asarray(sweeps.data.top).tobytes())
    found = fitters(job)

    def make(name: str) -> tuple[Tracker, History]:
        fit, options = found[name]
        if start and name in start and hasattr(module := sys.modules[fit.__module__], "fine_tune"):
            return module.fine_tune(start[name], sweeps, job.seed, options)
        file = f"checkpoint-{name}-{stamp.hexdigest()[:12]}.npz"
        with checkpoints(folder / file) if folder else nullcontext():
            return fit(sweeps, job.seed, options)

    return {name: partial(make, name) for name in found}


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


def _outcome(job: Job, survey: Survey, splits: Splits, to_make: dict[str, Maker]) -> Outcome:
    """Make each tracker, tune it unless it comes as a model, and score it."""
    courses_for = cache(partial(courses, job, survey, splits))
    test, histories = courses_for(False)[1], {}

    def one(name: str) -> Result | None:
        try:
            made, histories[name] = to_make[name]()
        except NotApplicable as reason:
            if name == job.tracker:
                raise
            console.print(f"Leaving out {name}: {reason}.")
            return None
        tracker = made.tracker if isinstance(made, Model) else made
        _check_suits(name, tracker, survey)
        both = courses_for(tracker.uses_wide_beams)
        result = score(made if isinstance(made, Model) else tuned(tracker, both[0]), *both)
        result.metrics["split"] = "test" if len(splits.test) else "validation"
        return result

    done = side_by_side({name: partial(one, name) for name in to_make}, "Trackers scored")
    results = {name: result for name, result in done.items() if result}
    return Outcome(job, survey, splits, test, results, {n: histories[n] for n in results})


def evaluate(
    job: Job,
    models: dict[str, Model | Tracker],
    survey: Survey | None = None,
    splits: Splits | None = None,
) -> Outcome:
    """Score trackers on the job's data. A bare tracker is tuned first; a model keeps its knobs."""
    survey = survey or load_survey(job)
    ready: dict[str, Maker] = {name: partial(tuple, (m, {})) for name, m in models.items()}
    return _outcome(job, survey, splits or split(survey, job.data), ready)


def train(job: Job, survey: Survey | None = None, folder: Path | None = None) -> Outcome:
    """Fit, tune and score the job's tracker and its rivals."""
    fitters(job)
    survey = survey or load_survey(job)
    splits = split(survey, job.data)
    return _outcome(job, survey, splits, makers(job, training_sweeps(job, survey, splits), folder))


def update(
    job: Job, trackers: dict[str, Tracker], earlier: list[Job], survey: Survey | None = None
) -> Outcome:
    """Fine-tune trackers on the job's data, replaying that of `earlier` jobs, oldest first."""
    survey = survey or load_survey(job)
    for name, tracker in trackers.items():
        _check_suits(name, tracker, survey)
    sweeps = None
    for source, data in (*((old, load_survey(old)) for old in earlier), (job, survey)):
        _check_suits(job.tracker, trackers[job.tracker], data)
        splits = split(data, source.data)
        new = training_sweeps(source, data, splits)
        sweeps = with_replay(new, sweeps) if sweeps else new
    assert sweeps is not None
    return _outcome(job, survey, splits, makers(job, sweeps, start=trackers))


def distance_to_training(survey: Survey, splits: Splits) -> dict[str, float] | None:
    """How far the scored slots lie from the nearest training slot, in metres."""
    if survey.position_m is None or not len(splits.train):
        return None
    scored = splits.test if len(splits.test) else splits.validation
    distance = KDTree(survey.position_m[splits.train, :2]).query(survey.position_m[scored, :2])[0]
    quantiles = np.quantile(distance, [0.5, 0.9, 1]).tolist()
    return dict(zip(("median", "p90", "max"), quantiles, strict=True))
