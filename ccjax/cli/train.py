"""Train a tracker and its rivals, score them, and write the run's folder."""

from importlib import import_module

from ccjax.cli.unused import Reasons, because, idle_trackers, mention, refuse, unused_by_source
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work
from ccjax.trackers.options import WITHOUT_SURVEY

SCORING = (
    *("rivals", "report", "in_service", "probe_share"),
    *("all_in", "target_accuracy", "tuning_trials"),
)
USED_BY_STUDY = {
    "change": ("target_accuracy", "tuning_trials"),
    "field": ("target_accuracy",),
    "cold_start": ("target_accuracy", "tuning_trials", "all_in", "rivals"),
}


def _unused_by_study(given: WritesRun) -> Reasons:
    study = given.study.name
    own = {"timeliness": "study.codebooks", "field": "study.routes"}
    reasons = {
        key: f"it belongs to study.name={name}" for name, key in own.items() if name != study
    }
    if study in ("errors", "timeliness"):
        reasons |= because(
            "the paper's counting has no closed loop", "max_rounds", "feedback_delay"
        )
    if study == "cold_start" and set(given.rivals) <= set(WITHOUT_SURVEY):
        shares = "validation_share", "test_share", "train_fraction", "withheld_share"
        keys = "tuning_trials", *(f"data.{share}" for share in shares)
        reasons |= because("none of these rivals is trained on the survey", *keys)
    if study == "field" and given.tracker == "adaptive":
        reasons |= because("it starts from an empty table", "data.train_fraction")
    return reasons


def _idle_in_study(given: WritesRun) -> Reasons:
    if (study := given.study.name) is None or (study == "field" and given.tracker != "adaptive"):
        return {}
    idle = [key for key in SCORING if key not in USED_BY_STUDY.get(study, ())]
    return because("this study scores in its own way", *idle)


def train(given: WritesRun, work: Work) -> str | None:
    refuse(unused_by_source(given) | _unused_by_study(given))
    if given.study.name:
        shown = import_module(f"ccjax.studies.{given.study.name}").run(given.job, work)
    else:
        from ccjax import experiment

        shown = conclude(experiment.train(given.job, folder=work.stages), work)
    mention(idle_trackers(given, given.tracker_names) | _idle_in_study(given))
    return shown


def main() -> None:
    run_with_folder(WritesRun, train)
