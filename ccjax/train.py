"""Train a tracker and its rivals, score them, and write the run's folder."""

from importlib import import_module

from ccjax.cli import command, output_folder
from ccjax.settings import Job
from ccjax.trackers.registry import fitters


def train(job: Job) -> None:
    fitters(job)  # refuses a wrong name or option before the rest is loaded
    if job.study.name:
        import_module(f"ccjax.studies.{job.study.name}").run(job, output_folder())
        return
    from ccjax import experiment
    from ccjax.report.tables import print_summary
    from ccjax.run_folder import save_run

    outcome = experiment.train(job, folder=output_folder())
    save_run(output_folder(), outcome)
    print_summary(outcome, output_folder())


if __name__ == "__main__":
    command(Job, "train")(train)()
