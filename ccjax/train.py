"""Train a tracker and its rivals, score them, and write the run's folder."""

from ccjax.cli import command, output_folder
from ccjax.settings import Job


@command(Job, "train")
def main(job: Job) -> None:
    from ccjax.experiment import train
    from ccjax.report.tables import print_summary
    from ccjax.run_folder import save_run

    outcome = train(job, folder=output_folder())
    save_run(output_folder(), outcome)
    print_summary(outcome, output_folder())


if __name__ == "__main__":
    main()
