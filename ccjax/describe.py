"""Print what is in a survey, and how hard it is."""

from ccjax.cli import command
from ccjax.settings import Job


def describe(job: Job) -> None:
    from ccjax.survey.load import load_survey
    from ccjax.survey.summary import description

    print(description(load_survey(job)))


if __name__ == "__main__":
    command(Job, "describe")(describe)()
