"""Score a run's saved models again, on any data or under any conditions, without training them."""

from ccjax.cli.from_run import FromRun, job_for_new_run, saved_models
from ccjax.cli.unused import because, idle_trackers, mention, refuse, unused_by_source
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work
from ccjax.runs.run_settings import load_histories, load_job, load_lineage


class Evaluation(FromRun, WritesRun):
    """`retune` tunes the knobs again on the new validation routes. `all_routes` keeps the saved
    knobs and tests on every route that the models have not seen. A rival that the run lacks is
    trained on the run's own data."""

    retune: bool = True
    all_routes: bool = False


def evaluate(given: Evaluation, work: Work) -> str | None:
    job, lineage = job_for_new_run(given), load_lineage(given.run)
    shares = "data.validation_share", "data.test_share", "data.withheld_from_validation"
    refuse(unused_by_source(job) | because("evaluate runs no study", "study"))
    refuse(because("evaluate keeps the models as they were trained", "data.train_fraction"))
    refuse(because("all_routes=true tests on every route", *shares) if given.all_routes else {})

    from ccjax import experiment
    from ccjax.runs.source import load_survey
    from ccjax.survey.splits import all_as_test

    saved = load_job(given.run).tracker_names
    further = tuple(name for name in job.tracker_names if name not in saved)
    models = saved_models(given.run, tuple(n for n in job.tracker_names if n in saved))
    histories = load_histories(given.run)
    if further:
        rivals = {"tracker": further[0], "rivals": further[1:], "trackers": job.trackers}
        as_trained = lineage[-1].model_copy(update=rivals)
        added = experiment.update(as_trained, {}, lineage[:-1], folder=work.stages)
        models |= {name: result.model for name, result in added.results.items()}
        histories |= added.histories
    models = {name: models[name] for name in job.tracker_names if name in models}
    survey, retune = load_survey(job), given.retune and not given.all_routes
    splits = all_as_test(survey) if given.all_routes else None
    outcome = experiment.evaluate(job, models, survey, splits, work.stages, retune)
    outcome = outcome._replace(histories={name: histories.get(name, {}) for name in models})
    shown = conclude(outcome, work, lineage)
    mention(
        idle_trackers(job, further)
        | ({} if retune else because("nothing is tuned", "tuning_trials"))
    )
    return shown


def main() -> None:
    run_with_folder(Evaluation, evaluate)
