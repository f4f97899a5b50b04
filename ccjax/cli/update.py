"""Update a run's models with new sweeps, without training from scratch."""

from ccjax.cli.from_run import FromRun, job_for_new_run
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work
from ccjax.runs.run_settings import load_lineage


class Update(FromRun, WritesRun):
    """`replay` mixes in the sweeps that the models have learnt from, which must still be there."""

    replay: bool = True


def update(given: Update, work: Work) -> str | None:
    job = job_for_new_run(given)

    from ccjax import experiment
    from ccjax.run_folder import load_models

    trackers = {name: m.tracker for name, m in load_models(given.run, job.tracker_names).items()}
    earlier = load_lineage(given.run) if given.replay else []
    outcome = experiment.update(job, trackers, earlier, folder=work.stages)
    return conclude(outcome, work, [*earlier, job])


def main() -> None:
    run_with_folder(Update, update)
