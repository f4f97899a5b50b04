"""Train a tracker and its rivals, score them, and write the run's folder."""

from importlib import import_module

from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work


def train(given: WritesRun, work: Work) -> str | None:
    if given.study.name:
        return import_module(f"ccjax.studies.{given.study.name}").run(given.job, work)
    from ccjax import experiment

    return conclude(experiment.train(given.job, folder=work.stages), work)


def main() -> None:
    run_with_folder(WritesRun, train)
