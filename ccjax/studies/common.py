"""What the studies share."""

from ccjax.base.errors import InputError
from ccjax.evaluation.episodes import HeldOut, held_out
from ccjax.runs.fitting import fit_once
from ccjax.runs.stages import Stages
from ccjax.settings import Condition, Data, Scoring
from ccjax.survey.splits import split
from ccjax.survey.survey import Survey
from ccjax.survey.sweeps import Sweeps, training_sweeps
from ccjax.trackers.contract import CandidateSets
from ccjax.trackers.registry import Recipe


def swept(
    survey: Survey, data: Data, condition: Condition, scoring: Scoring
) -> tuple[Sweeps, HeldOut]:
    """The training sweeps, and the validation and test episodes."""
    splits = split(survey, data)
    sweeps = training_sweeps(survey, splits, condition, scoring.seed)
    return sweeps, held_out(survey, splits, condition, scoring)


def require_paper(tracker: str) -> None:
    if tracker != "paper":
        raise InputError(f"tracker={tracker}: should be paper, whose errors this study counts")


def fit_candidate_sets(stages: Stages, recipe: Recipe, sweeps: Sweeps, seed: int) -> CandidateSets:
    """Fit a tracker for the paper's counting."""
    if sets := fit_once(stages, recipe, sweeps, seed)[0].candidate_sets():
        return sets
    raise InputError("trackers.paper._target_: the paper's counting does not apply to it")
