"""Fitting and evaluating as plain functions. The commands and notebooks both call these.

Given a `folder`, each keeps its checkpoints and its finished training, tuning and scores there.
Called again with the same data and settings, it goes on from them.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from ccjax.base.errors import NotApplicable
from ccjax.base.parallel import in_parallel
from ccjax.base.progress import console
from ccjax.evaluation.model import Model
from ccjax.evaluation.score import Result
from ccjax.evaluation.support import folds
from ccjax.runs.fitting import fit_once
from ccjax.runs.outcome import Outcome
from ccjax.runs.provenance import check_suits, seen_in, seen_slots, union, unseen
from ccjax.runs.scoring import Scorer
from ccjax.runs.source import load_survey
from ccjax.runs.stages import Stages
from ccjax.settings import Job
from ccjax.survey.replay import with_replay
from ccjax.survey.splits import Splits, distance_to_training, split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import training_sweeps
from ccjax.trackers.contract import Tracker
from ccjax.trackers.registry import recipes
from ccjax.training import History


def train(job: Job, survey: Survey | None = None, folder: Path | None = None) -> Outcome:
    """Fit, tune and score the job's tracker and its rivals."""
    return update(job, {}, [], survey, folder)


def update(
    job: Job,
    models: Mapping[str, Model],
    earlier: list[Job],
    survey: Survey | None = None,
    folder: Path | None = None,
) -> Outcome:
    """Fine-tune `models` on the job's data, replaying that of `earlier` jobs, oldest first.

    A tracker of the job that has no model is fitted from scratch.
    """
    by_name, stages = recipes(job.tracker_names, job.trackers), Stages(folder)
    survey, replayed = survey or load_survey(job), None
    for name, model in models.items():
        check_suits(name, model, survey)
    trained_on = union(model.trained_on for model in models.values())
    for source in earlier:
        old = load_survey(source)
        if job.tracker in models:
            check_suits(job.tracker, models[job.tracker], old)
        splits = split(old, source.data)
        sweeps = training_sweeps(old, splits, source.condition, source.seed)
        replayed = with_replay(sweeps, replayed) if replayed else sweeps
        trained_on = union([trained_on, seen_in(old, splits)[0]])

    splits = unseen(survey, split(survey, job.data), trained_on, union([]))
    parts = folds(splits, job.target_accuracy)
    swept = [training_sweeps(survey, part, job.condition, job.seed) for part in parts]
    swept = [with_replay(sweeps, replayed) if replayed else sweeps for sweeps in swept]
    scorer = Scorer(survey, parts, job.condition, job.scoring, stages)
    new, tuned_on = seen_in(survey, splits)
    trained_on = union([trained_on, new])

    def one(name: str) -> tuple[Result, History] | None:
        start = models[name].tracker if name in models else None
        try:
            fitted = [fit_once(stages, by_name[name], sweeps, job.seed, start) for sweeps in swept]
        except NotApplicable as reason:
            if name == job.tracker:
                raise
            console.print(f"Leaving out {name}: {reason}.")
            return None
        model = scorer.tune([tracker for tracker, _ in fitted])
        return scorer.score(model._replace(trained_on=trained_on, tuned_on=tuned_on)), fitted[0][1]

    done = in_parallel({name: partial(one, name) for name in by_name}, "Trackers scored")
    return Outcome(
        job=job,
        survey=survey,
        splits=splits,
        test=scorer.test,
        results={name: made[0] for name, made in done.items() if made},
        histories={name: made[1] for name, made in done.items() if made},
        distance_m=distance_to_training(survey, splits),
    )


def evaluate(
    job: Job,
    models: Mapping[str, Model | Tracker],
    survey: Survey | None = None,
    splits: Splits | None = None,
    folder: Path | None = None,
    retune: bool = False,
) -> Outcome:
    """Score trackers on the job's data, less any routes that a model has seen.

    A model keeps its knobs, unless `retune` is set. A bare tracker is always tuned.
    """
    survey = survey or load_survey(job)
    for name, made in models.items():
        check_suits(name, made, survey)
    known = [made for made in models.values() if isinstance(made, Model)]
    trained_on = union(model.trained_on for model in known)
    tuned_on = union(model.tuned_on for model in known if not retune)
    given = splits or split(survey, job.data)
    splits = unseen(survey, given, trained_on, tuned_on)
    if left_out := len(given.scored) - len(splits.scored):
        console.print(f"Leaving out {left_out} slots, on routes that the model has already seen.")
    scorer = Scorer(survey, [splits], job.condition, job.scoring, Stages(folder))
    _, validated = seen_in(survey, splits)

    def one(made: Model | Tracker) -> Result:
        if isinstance(made, Model) and not retune:
            return scorer.score(made)
        tracker = made.tracker if isinstance(made, Model) else made
        model = scorer.tune([tracker])
        return scorer.score(model._replace(trained_on=trained_on, tuned_on=validated))

    tasks = {name: partial(one, made) for name, made in models.items()}
    return Outcome(
        job=job,
        survey=survey,
        splits=splits,
        test=scorer.test,
        results=in_parallel(tasks, "Trackers scored"),
        histories={name: {} for name in models},
        distance_m=distance_to_training(
            survey, splits._replace(train=seen_slots(survey, trained_on))
        ),
    )
