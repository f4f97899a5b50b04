"""Score a run's saved models on other data or conditions, without training."""

from ccjax.cli.from_run import FromRun, job_for_new_run
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work
from ccjax.runs.run_settings import load_lineage


class Evaluation(FromRun, WritesRun):
    """`retune` tunes the knobs again on the new validation routes. `all_routes` keeps the saved
    knobs and tests on every route, for data that training never saw."""

    retune: bool = True
    all_routes: bool = False


def evaluate(given: Evaluation, work: Work) -> str | None:
    job = job_for_new_run(given)

    import numpy as np

    from ccjax import experiment
    from ccjax.run_folder import load_models
    from ccjax.runs.source import load_survey
    from ccjax.survey.splits import Splits

    models, survey, splits = load_models(given.run, job.tracker_names), load_survey(job), None
    if given.all_routes:
        every = np.arange(survey.slots)
        splits = Splits(train=every[:0], validation=every, test=every, route=survey.route)
    retune = given.retune and not given.all_routes
    scored = {name: model.tracker if retune else model for name, model in models.items()}
    outcome = experiment.evaluate(job, scored, survey, splits, work.stages)
    return conclude(outcome, work, load_lineage(given.run))


def main() -> None:
    run_with_folder(Evaluation, evaluate)
