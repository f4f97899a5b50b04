"""Print what is in a survey, how hard it is, and whether it is enough for the target."""

from ccjax.base.errors import InputError
from ccjax.cli.command import run_command
from ccjax.cli.unused import because, mention, refuse, unused_by_source
from ccjax.settings import Job, Source


def describe(job: Job) -> None:
    from ccjax.evaluation.support import Support, folds, support
    from ccjax.runs.source import load_survey
    from ccjax.survey.splits import split
    from ccjax.survey.summary import description

    refuse(unused_by_source(job))
    print(description(survey := load_survey(job)))
    try:
        tuned_on = support(folds(split(survey, job.data), job.target_accuracy))
    except InputError as error:
        print(error)
        tuned_on = Support(int(survey.slots * (1 - job.data.test_share)), survey.slots)
    if warning := tuned_on.warning(job.target_accuracy):
        print(warning)
    others = Job.model_fields.keys() - Source.model_fields.keys() - {"target_accuracy"}
    mention(because("describe looks at the survey alone", *others))


def main() -> None:
    run_command(Job, describe, "describe")
