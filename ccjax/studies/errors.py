"""The paper's positioning and prediction errors alone (V-C), which need no closed loop."""

from pathlib import Path

from ccjax.errors import InputError
from ccjax.evaluation.course import Course
from ccjax.evaluation.paper_counting import errors, try_knobs
from ccjax.experiment import courses, makers, training_sweeps
from ccjax.run_folder import save_metrics
from ccjax.settings import Job
from ccjax.survey.load import load_survey
from ccjax.survey.splits import split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps
from ccjax.trackers.paper import Paper


def prepared(job: Job, survey: Survey) -> tuple[Sweeps, Course, Course]:
    """The training sweeps, and the validation and test courses."""
    splits = split(survey, job.data)
    return training_sweeps(job, survey, splits), *courses(job, survey, splits)


def fit_paper(job: Job, sweeps: Sweeps, **options: str) -> Paper:
    """The paper's tracker, with the job's options and these."""
    if job.tracker != "paper":
        raise InputError(f"tracker={job.tracker}: should be paper, whose errors this study counts")
    trackers = {"paper": job.trackers.get("paper", {}) | options}
    tracker, _ = makers(job.model_copy(update={"trackers": trackers}), sweeps)["paper"]()
    assert isinstance(tracker, Paper)
    return tracker


def run(job: Job, folder: Path) -> None:
    """Write the errors for each side, at three scans a side, to `metrics.json`."""
    sweeps, validation, test = prepared(job, load_survey(job))
    tracker = fit_paper(job, sweeps)
    save_metrics(folder, {"paper": errors(tracker, try_knobs(tracker, validation), test)})
