"""Update a run's models with new sweeps, without training from scratch."""

from ccjax.cli.from_run import FromRun, job_for_new_run, saved_models
from ccjax.cli.unused import because, idle_trackers, mention, refuse, unused_by_source
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work
from ccjax.runs.run_settings import load_lineage


class Update(FromRun, WritesRun):
    """`replay` mixes in the sweeps that the models have learnt from, which must still be there."""

    replay: bool = True


def update(given: Update, work: Work) -> str | None:
    job = job_for_new_run(given)
    refuse(unused_by_source(job) | because("update runs no study", "study"))

    from ccjax import experiment

    models = saved_models(given.run, job.tracker_names)
    earlier = load_lineage(given.run) if given.replay else []
    outcome = experiment.update(job, models, earlier, folder=work.stages)
    shown = conclude(outcome, work, [*earlier, job])
    mention(idle_trackers(job, job.tracker_names))
    return shown


def main() -> None:
    run_with_folder(Update, update)
