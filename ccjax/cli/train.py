"""Train a tracker and its rivals, score them, and write the run's folder."""

from importlib import import_module

from ccjax.cli.unused import Reasons, because, idle_trackers, mention, refuse, unused_by_source
from ccjax.cli.with_folder import WritesRun, conclude, run_with_folder
from ccjax.runs.folder import Work


def _unused_by_study(study: str | None) -> Reasons:
    own = {"timeliness": "study.codebooks", "field": "study.routes"}
    reasons = {
        key: f"it belongs to study.name={name}" for name, key in own.items() if name != study
    }
    if study in ("errors", "timeliness"):
        reasons |= because(
            "the paper's counting has no closed loop", "max_rounds", "feedback_delay"
        )
    if study == "cold_start":
        shares = "validation_share", "test_share", "train_fraction", "withheld_share"
        reasons |= because("a cold start scores every route", *(f"data.{x}" for x in shares))
    return reasons


def _idle_in_study(study: str | None) -> Reasons:
    if study in (None, "field"):
        return {}
    idle = {"rivals", "report", "in_service", "probe_share"}
    idle |= {"all_in", "target_accuracy", "tuning_trials"}
    idle -= {"target_accuracy", "tuning_trials"} if study == "change" else set()
    idle -= {"target_accuracy", "all_in"} if study == "cold_start" else set()
    return because("this study scores one tracker, in its own way", *idle)


def train(given: WritesRun, work: Work) -> str | None:
    refuse(unused_by_source(given) | _unused_by_study(given.study.name))
    if given.study.name:
        shown = import_module(f"ccjax.studies.{given.study.name}").run(given.job, work)
    else:
        from ccjax import experiment

        shown = conclude(experiment.train(given.job, folder=work.stages), work)
    mention(idle_trackers(given, given.tracker_names) | _idle_in_study(given.study.name))
    return shown


def main() -> None:
    run_with_folder(WritesRun, train)
