"""Update a run's models with new sweeps, without training from scratch."""

from ccjax.cli import command, output_folder
from ccjax.evaluate import FromRun, job_from_run
from ccjax.run_settings import load_lineage


class Update(FromRun):
    """`replay` mixes in the sweeps that the models have learnt from, which must still be there."""

    replay: bool = True


def update(given: Update) -> None:
    from ccjax import experiment
    from ccjax.report.tables import print_summary
    from ccjax.run_folder import load_models, save_run

    job = job_from_run(given)
    models = load_models(given.run, (job.tracker, *job.rivals))
    earlier = load_lineage(given.run) if given.replay else []
    outcome = experiment.update(job, {name: m.tracker for name, m in models.items()}, earlier)
    save_run(output_folder(), outcome, [*earlier, job])
    print_summary(outcome, output_folder())


if __name__ == "__main__":
    command(Update, "train")(update)()
