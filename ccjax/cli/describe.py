"""Print what is in a survey, and how hard it is."""

from ccjax.cli.command import run_command
from ccjax.settings import Job


def describe(job: Job) -> None:
    from ccjax.runs.source import load_survey
    from ccjax.survey.summary import description

    print(description(load_survey(job)))


def main() -> None:
    run_command(Job, describe, "describe")
