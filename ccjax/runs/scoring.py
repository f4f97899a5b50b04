"""Tune and score trackers on one survey, as stages that are kept."""

from collections.abc import Callable
from functools import cache, partial

from ccjax.evaluation.episodes import HeldOut, held_out
from ccjax.evaluation.metrics import slot_table
from ccjax.evaluation.model import Model
from ccjax.evaluation.score import Result, score
from ccjax.evaluation.support import support
from ccjax.evaluation.tuning import tuned
from ccjax.runs.stages import Stages
from ccjax.settings import Condition, Scoring
from ccjax.survey.splits import Splits
from ccjax.survey.survey import Survey
from ccjax.trackers.contract import Tracker


class Scorer:
    """The first of `folds` is scored. Any others only add their validation routes to tuning."""

    def __init__(
        self,
        survey: Survey,
        folds: list[Splits],
        condition: Condition,
        scoring: Scoring,
        stages: Stages,
    ) -> None:
        @cache
        def swept(wide: bool) -> tuple[list[HeldOut], Stages]:
            parts = [held_out(survey, splits, condition, scoring, wide) for splits in folds]
            return parts, stages.given([(part.validation, part.test.rows) for part in parts])

        self.folds = folds
        self._swept: Callable[[bool], tuple[list[HeldOut], Stages]] = swept
        self.test = swept(False)[0][0].test

    def tune(self, trackers: list[Tracker]) -> Model:
        """A model of the first tracker, given one that was trained for each fold."""
        parts, stages = self._swept(trackers[0].uses_wide_beams)
        folds = [(tracker, part.validation) for tracker, part in zip(trackers, parts, strict=True)]
        model = stages.given(trackers).once("tuned", partial(tuned, folds))
        return model._replace(support=support(self.folds))

    def score(self, model: Model) -> Result:
        parts, stages = self._swept(model.tracker.uses_wide_beams)
        figures = stages.given(model).once("scored", partial(score, model, parts[0]))
        figures["metrics"]["split"] = "test" if len(self.folds[0].test) else "validation"
        slots = slot_table(parts[0].test, figures["row"], figures["records"])
        return Result(model=model, slots=slots, **figures)
